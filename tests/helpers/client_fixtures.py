"""The real package managers that read a published channel."""

import pytest

from helpers.http_servers import MAMBA_SSL_ENV
from toolkit.conda.tools import ensure_environment
from toolkit.core.context import Context


@pytest.fixture(scope="session")
def client_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("clients")


@pytest.fixture
def client_directory(shared_cache, client_cache, monkeypatch):
    """The directory with conda, micromamba, pixi and uv. Their caches are in `client_cache`."""
    for name in "CONDA_PKGS_DIRS", "MAMBA_ROOT_PREFIX", "PIXI_CACHE_DIR", "UV_CACHE_DIR":
        monkeypatch.setenv(name, str(client_cache / name))
    for name, value in MAMBA_SSL_ENV.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("CONDA_CHANNELS", "conda-forge")
    monkeypatch.setenv("CONDA_NUMBER_CHANNEL_NOTICES", "0")
    monkeypatch.setenv("CONDA_NOTIFY_OUTDATED_CONDA", "false")
    with Context() as context:
        return ensure_environment(context, "conda", "micromamba", "pixi", "uv") / "bin"
