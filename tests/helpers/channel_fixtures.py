"""Fixtures for tests that run commands against channels. None of them starts a server.

`isolated_user` is active wherever it is imported, and needs `original_environment` and
`stub_conda_forge` to be imported with it.
"""

import os
from unittest import mock

import pytest

from helpers.commands import PROJECT_ROOT, run_toolkit
from helpers.sample_channels import create_public_channel
from toolkit.core.cache import get_cache_directory

_CLIENT_VARIABLE_PREFIXES = "AWS_", "RATTLER_", "NETRC", "CONDA", "MAMBA", "PIXI_", "XDG_CONFIG"


@pytest.fixture(scope="session")
def original_environment():
    """The environment variables from before `isolated_user` changed them."""
    return dict(os.environ)


@pytest.fixture(scope="session")
def stub_conda_forge(tmp_path_factory):
    """The directory of a small channel that replaces conda-forge. Tests must not modify it."""
    return create_public_channel(tmp_path_factory.mktemp("public"))


@pytest.fixture(autouse=True)
def isolated_user(tmp_path, monkeypatch, original_environment, stub_conda_forge):
    """Run in `tmp_path`, with an empty home and cache, no credentials, and the stub conda-forge."""
    for name in list(os.environ):
        if name.startswith(_CLIENT_VARIABLE_PREFIXES):
            monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TOOLKIT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TOOLKIT_MIRROR", str(stub_conda_forge))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "helpers.keyring_backend.Keyring")
    monkeypatch.setenv("PYTHONPATH", str(PROJECT_ROOT / "tests"), prepend=os.pathsep)


@pytest.fixture
def shared_cache(isolated_user, original_environment, monkeypatch):
    """Use the real conda-forge, and the host's tool and package cache, whose path this is."""
    with mock.patch.dict(os.environ, original_environment, clear=True):
        cache_directory = get_cache_directory()
    monkeypatch.setenv("TOOLKIT_CACHE_DIR", str(cache_directory))
    monkeypatch.delenv("TOOLKIT_MIRROR", raising=False)
    return cache_directory


@pytest.fixture
def directory_target(tmp_path):
    """The path, as a str, of a directory that does not exist yet."""
    return str(tmp_path / "served")


@pytest.fixture
def installer(stub_conda_forge, tmp_path):
    """A function that runs `toolkit install` into `tmp_path / "env"`, with the stub conda-forge."""

    def run_install(channel, *args, exit_code=0):
        options = "--channel", channel, "--mirror", stub_conda_forge, "--prefix", tmp_path / "env"
        return run_toolkit("install", *options, "--no-proof", *args, exit_code=exit_code)

    return run_install
