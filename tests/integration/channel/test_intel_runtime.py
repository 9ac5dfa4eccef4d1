"""The real Intel OpenMP runtime is never published to a public target."""

import zipfile

from helpers.publishing import run_publish
from helpers.sample_channels import create_wheel

from toolkit.artifacts import CondaPackage


def test_public_target_rejects_wheel_that_bundles_intel_runtime(prebuilt_channel, tmp_path):
    (intel_path,) = prebuilt_channel.glob("linux-64/intel-openmp-*")
    CondaPackage(intel_path).extract(tmp_path / "intel")
    wheel_path = create_wheel(tmp_path, "bundler")
    with zipfile.ZipFile(wheel_path, "a") as archive:
        archive.write(tmp_path / "intel/lib/libiomp5.so", "bundler.libs/libiomp5-0a1b2c3d.so")
    wheel_path = wheel_path.rename(tmp_path / "bundler-1.0-py3-none-manylinux_2_17_x86_64.whl")
    result = run_publish("site", wheel_path, "--public", exit_code=2)
    assert "Intel's OpenMP runtime" in result.stderr
    assert not list(tmp_path.glob("site/*/*"))
    run_publish("site", wheel_path)


def test_public_target_accepts_package_that_only_depends_on_intel_runtime(
    prebuilt_channel, tmp_path
):
    (library_path,) = prebuilt_channel.glob("linux-64/libonednn-*-iomp5_noblas_*")
    (mutex_path,) = prebuilt_channel.glob("linux-64/_openmp_mutex-*_intel.conda")
    run_publish("site", mutex_path)
    run_publish("site", library_path, "--public")
    assert (tmp_path / "site/linux-64" / library_path.name).is_file()
