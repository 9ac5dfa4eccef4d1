"""Fixtures for tests of network settings. Import them with those of `channel_fixtures`."""

import pytest

from helpers.commands import run_toolkit
from helpers.http_servers import SECRET
from helpers.network_setup import bind_closed_port
from helpers.sample_channels import create_private_channel, create_public_channel


@pytest.fixture
def blocked_internet(isolated_user, monkeypatch):
    """No mirror is set. If a setting is ignored, the request goes to a closed loopback port."""
    with bind_closed_port() as proxy_url:
        monkeypatch.delenv("TOOLKIT_MIRROR", raising=False)
        monkeypatch.setenv("https_proxy", proxy_url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture(scope="session")
def private_channel(tmp_path_factory):
    return create_private_channel(tmp_path_factory.mktemp("private"))


@pytest.fixture(scope="session")
def mirror_server(nginx):
    """nginx, serving the stub conda-forge as `conda-forge`."""
    create_public_channel(nginx.root / "conda-forge")
    return nginx


@pytest.fixture
def private_installer(private_channel, tmp_path):
    """A function that installs from `private_channel` into `env`, with the configured mirror.

    It asserts that the secret is not in the output, the environment or the cache.
    """

    def run_install(*args, exit_code=0):
        options = "--channel", private_channel, "-p", "env", "--no-proof"
        result = run_toolkit("install", *options, *args, exit_code=exit_code)
        assert SECRET not in result.stdout + result.stderr
        for path in *tmp_path.glob("env/**/*"), *tmp_path.glob("cache/**/*"):
            assert not path.is_file() or SECRET.encode() not in path.read_bytes(), path
        return result

    return run_install
