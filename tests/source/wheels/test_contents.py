"""The files and the metadata of wheels of real oneDNN."""

import re
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from helpers.built_packages import find_package
from helpers.commands import run_command
from helpers.wheels import assert_wheels_are_reproducible
from packaging.metadata import Metadata

from toolkit.conda import tools
from toolkit.wheels import libgomp


def test_each_wheel_has_expected_files_and_licenses(context, wheel_directory):
    name_counts = Counter()
    for wheel_path in wheel_directory.iterdir():
        package, version = wheel_path.name.split("-")[:2]
        dist_info = f"{package}-{version}.dist-info"
        with zipfile.ZipFile(wheel_path) as wheel:
            names, entries = wheel.namelist(), wheel.infolist()
            assert {name.partition("/")[0] for name in names} == {package, dist_info}
            assert all(entry.external_attr >> 28 == 0o10 for entry in entries)  # no symlink
            large_file_count = sum(entry.file_size > 5e6 for entry in entries)
            assert large_file_count == ("x86_64" in wheel_path.name) + ("mklml" in package)
            licenses = {"LICENSE", "THIRD-PARTY-PROGRAMS"}
            if "mklml" in package:
                licenses |= {"mklml/license.txt", "mklml/tpp.txt"}
            if "gomp" in package:
                licenses |= {"libgomp/COPYING3", "libgomp/COPYING.RUNTIME", "libgomp/SOURCE"}
                expected_runtime = libgomp.ensure_library(context).read_bytes()
                assert wheel.read(f"{package}/lib/libgomp.so.1") == expected_runtime
            metadata = Metadata.from_email(wheel.read(f"{dist_info}/METADATA"))
            assert set(metadata.license_files) == licenses
            assert all(wheel.read(f"{dist_info}/licenses/{name}") for name in licenses)
            assert not [name for name in names if "libiomp" in name]
        name_counts.update(names)
        assert wheel_path.stat().st_size < 100e6
    assert max(name_counts.values()) == 1


def test_auditwheel_and_twine_accept_wheels(context, wheel_directory):
    bin_directory = tools.ensure_environment(context, "auditwheel", "twine") / "bin"
    run_command(bin_directory / "twine", "check", "--strict", *wheel_directory.iterdir())

    def run_auditwheel(wheel_path):
        return " ".join(
            run_command(bin_directory / "auditwheel", "show", wheel_path).stdout.split()
        )

    wheel_paths = list(wheel_directory.glob("*x86_64.whl"))
    with ThreadPoolExecutor(2) as pool:
        outputs = list(pool.map(run_auditwheel, wheel_paths))
    for wheel_path, output in zip(wheel_paths, outputs, strict=True):
        (minor,) = re.findall(r'constrains the platform tag to "manylinux_2_(\d+)_x86_64"', output)
        assert int(minor) <= int(re.search(r"manylinux_2_(\d+)", wheel_path.name)[1]) == 17
        assert "libstdc++" not in output


def test_cblas_wheels_are_reproducible(source_channel, tmp_path):
    assert_wheels_are_reproducible(find_package(source_channel, "onednn", "gomp_cblas"), tmp_path)
