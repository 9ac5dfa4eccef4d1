"""conda, micromamba, pixi, pip and uv install published oneDNN builds from nginx."""

import shlex
import sys
from pathlib import Path

import pytest
from helpers.channel_clients import (
    assert_consumer_runs,
    get_prefix_flags,
    get_smoke_test_failure,
    publish_openmp_variants,
    store_credentials,
)
from helpers.commands import run_command, run_toolkit
from helpers.http_servers import SECRET, USERNAME
from helpers.publishing import find_onednn_packages, run_publish
from helpers.sample_channels import read_installed_records

from toolkit.consumers.post_build import create_compiler_env
from toolkit.core.context import Context
from toolkit.model.runtimes import GOMP, IOMP5

pytestmark = pytest.mark.usefixtures("shared_cache")


@pytest.fixture(scope="module")
def server(source_channel, nginx):
    publish_openmp_variants(source_channel, nginx.root / "real")
    return nginx


@pytest.fixture(scope="module")
def wheel_channel_url(source_channel, server, tmp_path_factory):
    wheel_directory = tmp_path_factory.mktemp("wheels")
    paths = find_onednn_packages(source_channel, "gomp_noblas")
    run_toolkit("wheel", *paths, "-o", wheel_directory, "--no-consumers")
    run_publish(server.root / "real", wheel_directory)
    return f"{server.url}/basic/real"


def write_export(channel_url, file_name, *args):
    result = run_toolkit("install", "--channel", channel_url, f"--print={file_name}", *args)
    Path(file_name).write_text(result.stdout)


def test_conda_creates_exported_environment(server, client_directory, monkeypatch, tmp_path):
    store_credentials(monkeypatch)
    write_export(f"{server.url}/basic/real", "environment.yml", "--omp=intel")
    conda, prefix = client_directory / "conda", tmp_path / "env"
    run_command(conda, "env", "create", "-q", "-f", "environment.yml", "-p", prefix)
    assert not get_smoke_test_failure(prefix, IOMP5)
    assert_consumer_runs(get_prefix_flags(prefix), create_compiler_env(Context()))


def test_micromamba_creates_exported_environment(server, client_directory, monkeypatch, tmp_path):
    store_credentials(monkeypatch, {"BearerToken": SECRET})
    write_export(f"{server.url}/bearer/real", "environment.yml")
    micromamba, prefix = client_directory / "micromamba", tmp_path / "env"
    run_command(micromamba, "auth", "login", server.url.removeprefix("http://"), "--bearer", SECRET)
    run_command(micromamba, "create", "-y", "-f", "environment.yml", "-p", prefix)
    assert not get_smoke_test_failure(prefix, GOMP)
    assert_consumer_runs(get_prefix_flags(prefix), create_compiler_env(Context()))


def test_pixi_installs_exported_manifest(server, client_directory, monkeypatch, tmp_path):
    store_credentials(monkeypatch, {"BearerToken": SECRET})
    write_export(f"{server.url}/bearer/real", "pixi.toml")
    run_command(client_directory / "pixi", "install")
    assert not get_smoke_test_failure(tmp_path / ".pixi/envs/default", GOMP)
    assert_consumer_runs(
        get_prefix_flags(tmp_path / ".pixi/envs/default"), create_compiler_env(Context())
    )


@pytest.mark.parametrize("client", ["conda", "micromamba"])
def test_later_install_cannot_replace_runtime(server, client_directory, tmp_path, client):
    if client == "conda":
        channel_url = f"{server.url}/t/{SECRET}/token/real"
    else:  # micromamba 2.9 masks a conda token in the request for a package
        channel_url = server.url.replace("://", f"://{USERNAME}:{SECRET}@") + "/basic/real"
    prefix = tmp_path / "env"
    run_toolkit("install", "--channel", channel_url, "--prefix", prefix, "--no-proof")
    channel_args = "--override-channels", "-c", channel_url, "-c", "conda-forge"
    command = client_directory / client, "install", "-y", "-p", prefix, *channel_args
    for spec in ["llvm-openmp", "pytorch"] if client == "micromamba" else ["llvm-openmp"]:
        assert run_command(*command, "--dry-run", spec, check=False).exit_code
    run_command(*command, "zlib")
    assert read_installed_records(prefix).keys() & {"zlib", "llvm-openmp"} == {"zlib"}
    assert not get_smoke_test_failure(prefix, GOMP)


@pytest.mark.parametrize("client", ["pip", "uv", "exported command"])
def test_wheels_install_from_private_index(
    wheel_channel_url, client_directory, monkeypatch, tmp_path, client
):
    store_credentials(monkeypatch)
    run_command(sys.executable, "-m", "venv", "--without-pip", "venv")
    python = tmp_path / "venv/bin/python"
    pip_command = sys.executable, "-m", "pip", "--python", python, "install"
    args = "--index-url", f"{wheel_channel_url}/simple", "onednn-kit[gomp,devel]"
    if client == "exported command":
        command = run_toolkit("install", "--channel", wheel_channel_url, "--print=pip").stdout
        assert SECRET not in command
        run_command(*pip_command, "--no-index", *shlex.split(command.replace("\\\n", ""))[2:])
    elif client == "pip":
        run_command(*pip_command, *args)
    else:
        run_command(client_directory / "uv", "pip", "install", "--python", python, *args)
    flags = run_command(python, "-m", "onednn_kit", "--cflags", "--libs").stdout
    assert_consumer_runs(shlex.split(flags), create_compiler_env(Context()))
