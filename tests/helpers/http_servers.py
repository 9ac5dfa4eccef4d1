"""Real nginx and MinIO, and small mock servers. All listen on loopback only."""

import contextlib
import functools
import hashlib
import http.server
import os
import socket
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from helpers.commands import run_command
from toolkit.conda.tools import ensure_environment
from toolkit.core.context import Context

USERNAME = "fixture-user"
SECRET = "fiXture0Secret0Value"
WRONG_SECRET = "fiXture0Wrong0Value"
# conda-forge's micromamba trusts its own CA bundle, whereas every other client uses the host's.
_CA_BUNDLE = os.environ.get("SSL_CERT_FILE")
MAMBA_SSL_ENV = {"MAMBA_SSL_VERIFY": _CA_BUNDLE} if _CA_BUNDLE else {}

_NGINX_CONFIG = """
user {user}; daemon off; master_process off; pid nginx.pid; error_log error.log;
events {{}}
http {{
  types {{ text/html html; application/json json; }}
  default_type application/octet-stream;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  access_log off;
  log_format all '$request $http_authorization $http_referer';
  server {{
    listen 127.0.0.1:{port};
    listen 127.0.0.1:{tls_port} ssl;
    ssl_certificate {directory}/certificate.pem; ssl_certificate_key {directory}/key.pem;
    location /basic/ {{
      auth_basic private; auth_basic_user_file {directory}/users; alias {root}/;
    }}
    location /bearer/ {{
      if ($http_authorization != "Bearer {secret}") {{ return 401; }}
      alias {root}/;
    }}
    location /t/{secret}/token/ {{ alias {root}/; }}
    location ~ ^(/t/[^/]+)?/forbidden/ {{ return 403; }}
    location ~ ^(/t/[^/]+)?/missing/ {{ return 404; }}
    location ~ ^(/t/[^/]+)?/away/ {{ return 302 http://127.0.0.1:{other_port}$request_uri; }}
    location ~ ^/renamed/(.*) {{ return 301 /bearer/$1; }}
    location / {{ return 401; }}
  }}
  server {{
    listen 127.0.0.1:{other_port};
    access_log {directory}/other.log all;
    location /away/ {{ alias {root}/; }}
  }}
}}
"""


@dataclass
class NginxServer:
    url: str
    tls_url: str
    root: Path  # served under /basic/, /bearer/, /t/SECRET/token/ and, after a redirect, /away/
    ca_certificate: Path
    redirect_target_log: Path  # the access log of the server for /away/


def _ensure_bin_directory():
    return ensure_environment(Context(), "minio-server", "nginx", "openssl") / "bin"


def _find_free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in sockets]


@contextlib.contextmanager
def _run_server(command, directory, is_ready, env=None):
    with (directory / "output.log").open("w") as log:
        server = subprocess.Popen(command, cwd=directory, env=env, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 60
        while not is_ready():
            assert server.poll() is None, (directory / "output.log").read_text()
            assert time.monotonic() < deadline, f"{command[0]} did not start"
            time.sleep(0.05)
        yield
    finally:
        server.kill()
        server.wait()


@contextlib.contextmanager
def serve_nginx(directory):
    port, tls_port, other_port = _find_free_ports(3)
    root = directory / "root"
    root.mkdir()
    (directory / "users").write_text(f"{USERNAME}:{{PLAIN}}{SECRET}\n")
    create_certificate = (
        _ensure_bin_directory() / "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
    )
    ca_options = "-addext", "keyUsage=keyCertSign"
    run_command(
        *create_certificate,
        "-subj",
        "/CN=authority",
        *ca_options,
        "-keyout",
        "ca.key",
        "-out",
        "ca.pem",
        cwd=directory,
    )
    run_command(
        *(*create_certificate, "-subj", "/CN=server", "-CA", "ca.pem", "-CAkey", "ca.key"),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"),
        *("-keyout", "key.pem", "-out", "certificate.pem"),
        cwd=directory,
    )
    ports = {"port": port, "tls_port": tls_port, "other_port": other_port}
    user = f"{root.owner()} {root.group()}"
    config = _NGINX_CONFIG.format(**ports, directory=directory, root=root, secret=SECRET, user=user)
    (directory / "nginx.conf").write_text(config)
    command = [
        _ensure_bin_directory() / "nginx",
        "-p",
        directory,
        "-c",
        directory / "nginx.conf",
        "-e",
        "stderr",
    ]
    with _run_server(command, directory, (directory / "nginx.pid").exists):
        urls = f"http://127.0.0.1:{port}", f"https://127.0.0.1:{tls_port}"
        yield NginxServer(*urls, root, directory / "ca.pem", directory / "other.log")


@contextlib.contextmanager
def serve_minio(directory):
    """Yield the AWS variables for a server that has the bucket `packages`."""
    (port,) = _find_free_ports(1)
    (directory / "data" / "packages").mkdir(parents=True)
    env = os.environ | {
        "HOME": str(directory),
        "MINIO_ROOT_USER": USERNAME,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    command = [
        _ensure_bin_directory() / "minio",
        "server",
        "--address",
        f"127.0.0.1:{port}",
        directory / "data",
    ]
    with _run_server(
        command, directory, lambda: "API:" in (directory / "output.log").read_text(), env
    ):
        yield {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": USERNAME,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


@contextlib.contextmanager
def serve_unresponsive():
    """Yield the URL of a server that accepts connections and never responds."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}"


@contextlib.contextmanager
def serve_handler(handler_class, **handler_options):
    """Yield the URL of a server that handles each request with `handler_class`, on a thread."""

    class QuietHandler(handler_class):
        def handle(self):
            with contextlib.suppress(ConnectionError):  # the client may cancel a request
                super().handle()

        def log_message(self, *_):
            pass

    handler = functools.partial(QuietHandler, **handler_options)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def serve_responses(handle_request):
    """Yield a server's URL. `handle_request(request)` returns a status, headers and a body."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"  # or boto3 waits a second for "100 Continue"

        def send_mock_response(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
                self.body += self.rfile.read(size + 2)[:-2]
            status, headers, body = handle_request(self)
            self.send_response(status)
            default_headers = {"Content-Length": len(body), "Connection": "close"}
            for name, value in (default_headers | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_CONNECT = do_GET = do_PATCH = do_HEAD = do_POST = do_PUT = send_mock_response

    with serve_handler(Handler) as url:
        yield url


@contextlib.contextmanager
def serve_fake_s3(monkeypatch, *, ignored_header=None, is_public=False):
    """Yield the objects of a mock S3 server. With `is_public`, it allows anonymous reads."""
    objects = {}

    def create_error_response(status, code):
        return status, {}, f"<Error><Code>{code}</Code></Error>".encode()

    def handle_request(request):
        del request.headers[ignored_header or "Nothing"]
        if not (request.headers["Authorization"] or (is_public and request.command != "PUT")):
            return create_error_response(403, "AccessDenied")
        content = objects.get(request.path)
        etag = None if content is None else f'"{hashlib.md5(content).hexdigest()}"'
        if request.command != "PUT":
            return (
                (200, {"ETag": etag}, content) if etag else create_error_response(404, "NoSuchKey")
            )
        is_stale = request.headers["If-Match"] not in (None, etag)
        if is_stale or (etag and request.headers["If-None-Match"]):
            return create_error_response(412, "PreconditionFailed")
        objects[request.path] = request.body
        return 200, {}, b""

    with serve_responses(handle_request) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", USERNAME)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        yield objects
