"""Fixtures for real servers and indexers from the tool cache.

Import them together with `isolated_user` and `original_environment` from `channel_fixtures`.
"""

import contextlib
import os
import uuid
from unittest import mock

import pytest

from helpers.channel_indexers import start_conda_index
from helpers.http_servers import serve_minio, serve_nginx


@contextlib.contextmanager
def _start_with_environment(server, environment):
    """A test may request a server after `isolated_user` has hidden the host's tool cache."""
    with contextlib.ExitStack() as stack:
        with mock.patch.dict(os.environ, environment, clear=True):
            handle = stack.enter_context(server)
        yield handle


@pytest.fixture(scope="session")
def nginx(tmp_path_factory, original_environment):
    server = serve_nginx(tmp_path_factory.mktemp("nginx"))
    with _start_with_environment(server, original_environment) as nginx_server:
        yield nginx_server


@pytest.fixture(scope="session")
def minio(tmp_path_factory, original_environment):
    """The AWS variables for a MinIO server that has the bucket `packages`."""
    server = serve_minio(tmp_path_factory.mktemp("minio"))
    with _start_with_environment(server, original_environment) as variables:
        yield variables


@pytest.fixture(scope="session")
def conda_index(original_environment):
    """A function `(channel_directory, *flags)` that runs conda-index."""
    with _start_with_environment(start_conda_index(), original_environment) as run_indexer:
        yield run_indexer


@pytest.fixture
def s3_target(minio, isolated_user, monkeypatch):
    """An unused s3:// location on MinIO. The AWS variables are set for it."""
    for name, value in minio.items():
        monkeypatch.setenv(name, value)
    return f"s3://packages/{uuid.uuid4().hex}"


@pytest.fixture(params=["directory", "s3"])
def target_location(request, tmp_path):
    """An unused location of each type, as a str. Only `s3` starts MinIO."""
    if request.param == "s3":
        return request.getfixturevalue("s3_target")
    return str(tmp_path / "served")
