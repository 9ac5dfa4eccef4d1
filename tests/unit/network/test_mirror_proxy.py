"""The mirror proxy serves only the channel's files, and only to the user who started it."""

import json
import os
import shutil
import socket
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import pytest
from helpers.http_servers import SECRET, USERNAME, serve_responses

from toolkit.conda.public_channel import get_public_channel
from toolkit.core.context import Context
from toolkit.core.errors import NetworkError
from toolkit.network import socket_owner

OTHER_UID = 65534


@pytest.fixture
def requested_paths():
    """The paths of the requests that the mirror has received."""
    return []


@pytest.fixture
def context(requested_paths):
    with (
        serve_responses(
            lambda request: requested_paths.append(request.path) or (200, {}, b"private")
        ) as url,
        Context(url.replace("//", f"//{USERNAME}:{SECRET}@") + "/conda-forge") as context,
    ):
        yield context


def request_package(context, family=socket.AF_INET, uid=None):
    url = urlsplit(get_public_channel(context).get_builder_url())
    host = url.hostname if family == socket.AF_INET else f"::ffff:{url.hostname}"
    with socket.socket(family) as client:
        if uid is not None:
            os.fchown(client.fileno(), uid, -1)
        client.connect((host, url.port))
        client.sendall(f"GET {url.path}/noarch/a-1-0.conda HTTP/1.0\r\n\r\n".encode())
        with client.makefile("rb") as response:
            return response.read()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a socket to another user")
def test_socket_of_another_user_is_rejected(context, requested_paths):
    assert request_package(context, uid=OTHER_UID).startswith(b"HTTP/1.0 403")
    assert not requested_paths
    assert request_package(context).endswith(b"private")


@pytest.mark.parametrize("lookup", ["tcp", "tcp6", "lsof"])
def test_only_the_effective_user_is_served(context, requested_paths, monkeypatch, tmp_path, lookup):
    if lookup == "lsof":
        if not shutil.which("lsof"):
            pytest.skip("lsof is not installed")
        monkeypatch.setattr(socket_owner, "_PROC_NET", tmp_path)
    elif not (socket_owner._PROC_NET / lookup).exists():
        pytest.skip(f"the kernel has no {lookup} table")
    family = socket.AF_INET6 if lookup == "tcp6" else socket.AF_INET
    assert request_package(context, family).endswith(b"private")
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert request_package(context, family).startswith(b"HTTP/1.0 403")
    assert len(requested_paths) == 1


def test_closed_socket_has_no_owner():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as client:
            addresses = client.getsockname(), server.getsockname()
            assert socket_owner.is_current_user(Context(), *addresses)
        assert not socket_owner.is_current_user(Context(), *addresses)


def test_proxy_does_not_start_without_owner_lookup(context, requested_paths, monkeypatch, tmp_path):
    monkeypatch.setattr(socket_owner, "_PROC_NET", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(NetworkError, match="neither /proc/net/tcp nor lsof"):
        get_public_channel(context).get_builder_url()


def test_proxy_serves_only_channel_files_and_stops_with_context(
    blocked_internet, stub_conda_forge, tmp_path
):
    shutil.copytree(stub_conda_forge, tmp_path / "mirror")
    (tmp_path / "sibling").write_text("not part of the channel")
    with Context("./mirror") as context:
        url = get_public_channel(context).get_builder_url()
        with urllib.request.urlopen(f"{url}/noarch/repodata.json") as response:
            assert json.load(response)["info"]["subdir"] == "noarch"
        for key in "../sibling", "%2E%2E/sibling", "noarch/../../sibling":
            with pytest.raises(urllib.error.HTTPError, match="404") as error_info:
                urllib.request.urlopen(f"{url}/{key}")
            error_info.value.close()
    with pytest.raises(urllib.error.URLError, match="refused"):
        urllib.request.urlopen(url)
