"""`toolkit build` rejects invalid settings before it creates anything."""

import pytest
from helpers.commands import run_toolkit
from helpers.stub_sources import create_stub_source


def get_build_error(directory, *flags):
    source = create_stub_source(directory / "source")
    message = run_toolkit("build", *flags, "--source", source, cwd=directory, exit_code=2).stderr
    assert not (directory / "output").exists()
    return message


@pytest.mark.parametrize(
    ("flag", "expected_message"),
    [
        ("--blas=mkl", "Nearest supported variant"),
        ("--compile-cache=ftp://me:secret@host", "redis://"),
        ("--glibc=2.5", "--glibc: invalid value"),
    ],
)
def test_build_rejects_invalid_setting(tmp_path, flag, expected_message):
    message = get_build_error(tmp_path, flag)
    assert expected_message in message
    assert "secret" not in message


@pytest.mark.parametrize("platforms", ["osx-arm64", "win-64", "linux-64,linux-ppc64le"])
def test_build_rejects_platform_that_host_cannot_test(tmp_path, platforms):
    message = get_build_error(tmp_path, "--platform", platforms)
    assert "builds and tests linux-64 and linux-aarch64" in message


def test_build_rejects_cross_build_of_conda_forge_profile(tmp_path):
    message = get_build_error(tmp_path, "--platform=linux-aarch64", "--profile=conda-forge")
    assert "--profile=full" in message
