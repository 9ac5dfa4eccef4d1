"""TLS connections to mock servers that use the certificate of the nginx fixture."""

import http.server
import ssl
import threading

import pytest
from helpers.network_setup import write_file

from toolkit.network.http_client import send_request
from toolkit.network.request_body import RequestBody


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Request-Target", self.path)
        self.end_headers()

    def do_PUT(self):
        self.send_error(413)  # without reading the body


@pytest.fixture
def tls_server_url(nginx, tmp_path):
    """The URL of a trusted server that handles one request."""
    write_file(tmp_path / "home/.condarc", f"ssl_verify: {nginx.ca_certificate}")
    ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ssl_context.load_cert_chain(
        *map(nginx.ca_certificate.with_name, ("certificate.pem", "key.pem"))
    )
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = ssl_context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"


def test_status_is_read_when_tls_server_rejects_upload_early(context, tls_server_url, tmp_path):
    (tmp_path / "package").write_bytes(bytes(32 * 2**20))  # more than the socket buffers
    body = RequestBody.from_file(tmp_path / "package")
    with send_request(context, tls_server_url, {}, "PUT", body) as response:
        assert response.status == 413


def test_https_proxy_is_verified_with_configured_ca(context, tls_server_url, nginx, monkeypatch):
    monkeypatch.setenv("http_proxy", tls_server_url)
    monkeypatch.setenv("no_proxy", "other.invalid")
    with send_request(context, f"{nginx.url}/file", {}) as response:
        assert response.headers["Request-Target"] == f"{nginx.url}/file"
