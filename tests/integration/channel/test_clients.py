"""`toolkit install` installs real oneDNN packages from nginx and MinIO."""

import pytest
from helpers.channel_clients import (
    assert_consumer_runs,
    get_prefix_flags,
    get_smoke_test_failure,
    publish_openmp_variants,
    store_credentials,
)
from helpers.commands import run_toolkit
from helpers.http_servers import SECRET
from helpers.publishing import find_onednn_packages, run_publish
from helpers.sample_channels import read_installed_records

from toolkit.model.runtimes import IOMP5

pytestmark = pytest.mark.usefixtures("shared_cache")
# The prebuilt library requires a newer glibc than the sysroot of the conda compiler has.
HOST_COMPILER_ENV = {"CC": "gcc"}


@pytest.fixture(scope="module")
def server(prebuilt_channel, nginx):
    publish_openmp_variants(prebuilt_channel, nginx.root / "real")
    return nginx


@pytest.mark.parametrize(
    ("auth_type", "auth_entry", "family", "runtime_name"),
    [
        ("basic", None, "gnu", "libgomp.so.1"),
        ("bearer", {"BearerToken": SECRET}, "intel", "libiomp5.so"),
        ("token", {"CondaToken": SECRET}, "llvm", "libomp.so"),
    ],
    ids=["basic", "bearer", "token"],
)
def test_toolkit_installs_from_nginx(
    server, monkeypatch, tmp_path, auth_type, auth_entry, family, runtime_name
):
    store_credentials(monkeypatch, auth_entry)
    args = "--channel", f"{server.url}/{auth_type}/real", f"--omp={family}", "--prefix", "env"
    smoke_test = run_toolkit("install", *args, "--json").json["proof"]
    assert smoke_test["ok"]
    (runtime_path,) = smoke_test["call"]["runtimes"]
    assert runtime_path.startswith(f"{tmp_path}/env/lib/{runtime_name}")
    assert_consumer_runs(get_prefix_flags(tmp_path / "env"), HOST_COMPILER_ENV)


def test_toolkit_publishes_to_and_installs_from_minio(prebuilt_channel, s3_target, tmp_path):
    run_publish(s3_target, *find_onednn_packages(prebuilt_channel, "gomp_noblas"))
    # The shared cache may have the same files from nginx, and then the bucket would not be read.
    env = {"TOOLKIT_CACHE_DIR": tmp_path / "empty-cache"}
    result = run_toolkit("install", "--channel", s3_target, "--prefix", "env", env=env)
    assert "Smoke test passed" in result.stdout
    assert read_installed_records(tmp_path / "env")["libonednn"]["url"].startswith(s3_target)
    assert_consumer_runs(get_prefix_flags(tmp_path / "env"), HOST_COMPILER_ENV)
    failure = get_smoke_test_failure(tmp_path / "env", IOMP5)
    assert "expected only the environment's libiomp5.so" in failure
