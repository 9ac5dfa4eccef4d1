"""Retries, redirects, offline mode and proxy selection, in the HTTP client and the S3 client."""

import base64
import gzip
import http.server
import logging
import threading

import pytest
from helpers.http_servers import SECRET, USERNAME, serve_fake_s3, serve_responses
from helpers.network_setup import add_userinfo, bind_closed_port

from toolkit.channel.storage.s3 import S3Store
from toolkit.core.context import Context
from toolkit.core.errors import NetworkError
from toolkit.core.location import Location
from toolkit.network.client_config import ClientConfig
from toolkit.network.download import download_file
from toolkit.network.http_client import HttpClient, send_request
from toolkit.network.request_body import RequestBody


@pytest.fixture
def server():
    """The URL of a server that responds with 200, and the requests that it has received."""
    requests = []
    with serve_responses(lambda request: requests.append(request) or (200, {}, b"body")) as url:
        yield url, requests


def test_offline_mode_sends_no_http_request(server):
    url, requests = server
    client = HttpClient.from_url(Context(offline=True), Location(f"{url}/t/{SECRET}/team"))
    with pytest.raises(NetworkError) as error_info:
        client.open(f"{client.url}/index")
    assert f"{url}/team/index: offline mode" in str(error_info.value)
    assert not requests


def test_offline_mode_sends_no_s3_request(monkeypatch):
    with serve_fake_s3(monkeypatch) as objects, Context(offline=True) as context:
        store = S3Store(context, Location("s3://packages/team"))
        with pytest.raises(NetworkError, match="s3://packages/team: offline mode"):
            store.put("key", b"content", None)
    assert not objects


def test_selected_proxy_overrides_no_proxy_variable(context, server, monkeypatch):
    server_url, requests = server
    monkeypatch.setenv("no_proxy", "*")
    proxy_url = add_userinfo(server_url, password="a%40b/c") + "/"
    monkeypatch.setattr(ClientConfig, "select_proxy", lambda self, url: proxy_url)
    with serve_responses(lambda request: (404, {}, b"")) as url:
        assert b"".join(HttpClient(context, url, None).stream(f"{url}/index")) == b"body"
    (request,) = requests
    assert (request.path, f"http://{request.headers['Host']}") == (f"{url}/index", url)
    expected = base64.b64encode(f"{USERNAME}:a@b/c".encode()).decode()
    assert request.headers["Proxy-Authorization"] == f"Basic {expected}"


def test_selected_proxy_overrides_proxy_variable_for_s3(context, server, monkeypatch):
    proxy_url, requests = server
    monkeypatch.setenv("http_proxy", proxy_url)
    monkeypatch.setenv("no_proxy", "other.invalid")
    monkeypatch.setattr(ClientConfig, "select_proxy", lambda self, url: None)
    with serve_fake_s3(monkeypatch) as objects:
        S3Store(context, Location("s3://packages/team")).put("key", b"content", None)
    assert objects == {"/packages/team/key": b"content"}
    assert not requests


def test_status_is_read_when_server_rejects_upload_before_reading_body(context, tmp_path):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_PUT(self):
            self.send_error(413)

    (tmp_path / "package").write_bytes(bytes(32 * 2**20))  # more than the socket buffers
    body = RequestBody.from_file(tmp_path / "package")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        with send_request(context, url, {}, "PUT", body) as response:
            assert response.status == 413


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        ((200, {"Content-Length": 99}, b"half"), "is incomplete"),
        ((302, {"Location": "/again"}, b""), "more than 10 times"),
        ((302, {"Location": "file:///nonesuch"}, b""), "less secure"),
    ],
)
def test_invalid_response_is_reported(context, response, expected_message):
    with (
        serve_responses(lambda request: response) as url,
        pytest.raises(NetworkError, match=expected_message),
    ):
        download_file(context, Location(f"{url}/file"))


def test_request_is_retried_after_503(context):
    responses = [(200, {}, b"done"), (503, {}, b"")]
    with serve_responses(lambda request: responses.pop()) as url:
        assert download_file(context, Location(f"{url}/file")).read_bytes() == b"done"


def test_connection_error_is_reported(context):
    with bind_closed_port() as url, pytest.raises(NetworkError, match="Connection refused"):
        download_file(context, Location(f"{url}/file"))


def test_content_encoding_is_not_decoded(context):
    """Some servers label a .tar.gz file with this header, and its hash is that of the archive."""
    archive = gzip.compress(b"content")
    with serve_responses(lambda request: (200, {"Content-Encoding": "gzip"}, archive)) as url:
        assert download_file(context, Location(f"{url}/source.tar.gz")).read_bytes() == archive


def test_redirect_with_ambiguous_host_is_rejected(context, server):
    """Percent-encoding the `#` would turn the first address into userinfo."""
    other_url, other_requests = server

    def handle_request(request):
        target = f"http://{request.headers['Host']}#@{other_url.removeprefix('http://')}/file"
        return 302, {"Location": target}, b""

    with serve_responses(handle_request) as url, pytest.raises(NetworkError, match="valid host"):
        download_file(context, Location(f"{add_userinfo(url)}/file"))
    assert not other_requests


def test_debug_log_contains_no_token(context, server, caplog):
    url, requests = server
    with caplog.at_level(logging.DEBUG):
        download_file(context, Location(f"{url}/t/{SECRET}/file"))
    assert [request.path for request in requests] == [f"/t/{SECRET}/file"]
    assert "download file" in caplog.text
    assert SECRET not in caplog.text
