"""Serve a mirrored channel on loopback to py-rattler and the builders, while a command runs.

Each of those clients has its own rules for credentials, proxies and certificates, and the builders
write channel URLs into logs and packages. Behind this proxy they need no configuration and receive
no secret. It forwards only reads of the channel's files, and only for the user who started it,
because its URL is visible in the builders' command lines.
"""

import contextlib
import http.server
import re
import socket
import threading
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from toolkit.core.context import Context
from toolkit.core.errors import NetworkError, ToolError, ToolkitError
from toolkit.core.filesystem import compute_short_hash
from toolkit.network.mirrors import MirroredChannel
from toolkit.network.request_errors import HttpStatusError, NotFoundError
from toolkit.network.socket_owner import is_current_user, require_owner_lookup

LOOPBACK_HOST = "127.0.0.1"
_PORT_RANGE = range(20_000, 30_000)  # below the kernel's ephemeral ports
_MAX_BIND_ATTEMPTS = 16
_POLL_SECONDS = 0.02
_KEY_PATTERN = re.compile(r"(\w[\w-]*/){0,2}\w[\w.+!=-]*", re.ASCII)
_REQUIRED_FILE_SUFFIXES = ("/repodata.json", ".conda", ".tar.bz2")
_CHUNK_SIZE = 2**14  # small, so that a slow mirror does not trigger the client's read timeout
_REQUEST_HEADERS = ("If-None-Match", "If-Modified-Since")
_RESPONSE_HEADERS = ("Content-Length", "Content-Type", "ETag", "Last-Modified", "Cache-Control")


class MirrorProxy(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, context: Context, channel: MirroredChannel) -> None:
        require_owner_lookup()
        self.context = context
        self.channel = channel
        self.last_error: ToolkitError | None = None  # a missing file does not count
        # Clients key their caches by URL, so the port and the path depend only on the mirror.
        url_hash = compute_short_hash(channel.url)
        super().__init__((LOOPBACK_HOST, 0), _RequestHandler, bind_and_activate=False)
        self.socket.close()
        preferred_port = _PORT_RANGE[int(url_hash, 16) % len(_PORT_RANGE)]
        self.socket = _create_server_socket(preferred_port, self.request_queue_size)
        self.base_path = f"/{url_hash}/{channel.name}"
        self.url = f"http://{LOOPBACK_HOST}:{self.socket.getsockname()[1]}{self.base_path}"
        threading.Thread(target=self.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        """Stop the server. Add `last_error` to the error of a client, which saw only a status."""
        self.shutdown()
        self.server_close()
        cause = self.last_error
        if cause and isinstance(error, NetworkError | ToolError) and str(cause) not in str(error):
            raise type(cause)(f"{cause}\n{error}") from None


def _create_server_socket(preferred_port: int, backlog: int) -> socket.socket:
    for port in range(preferred_port, preferred_port + _MAX_BIND_ATTEMPTS):
        with contextlib.suppress(OSError):  # the port is in use
            return socket.create_server((LOOPBACK_HOST, port), backlog=backlog)
    return socket.create_server((LOOPBACK_HOST, 0), backlog=backlog)


class _RequestHandler(http.server.BaseHTTPRequestHandler):
    server: MirrorProxy

    def do_GET(self) -> None:
        # A client may insert a conda token before the base path.
        key = self.path.partition(f"{self.server.base_path}/")[2]
        with contextlib.suppress(OSError):  # the client has disconnected
            try:
                server_address = self.connection.getsockname()
                if is_current_user(self.server.context, self.client_address, server_address):
                    self._forward_request(key)
                else:
                    self.send_error(403, "The mirror proxy serves only the user who started it")
            except ToolkitError as error:
                # Some servers return 403 for a missing file, and clients try several index formats.
                is_optional = not key.endswith(_REQUIRED_FILE_SUFFIXES)
                if isinstance(error, HttpStatusError if is_optional else NotFoundError):
                    self.send_error(404)
                else:
                    self.server.last_error = error
                    self.send_error(424)  # clients would retry after a 5xx

    do_HEAD = do_GET

    def _forward_request(self, key: str) -> None:
        if not _KEY_PATTERN.fullmatch(unquote(key)):
            raise NotFoundError(key)
        headers = {name: self.headers[name] for name in _REQUEST_HEADERS if name in self.headers}
        with self.server.channel.open(key, headers) as response:
            self.send_response(response.status)
            for name in filter(response.headers.get, _RESPONSE_HEADERS):
                self.send_header(name, response.headers[name])
            self.end_headers()
            if self.command == "GET":
                self._send_body(response.iter_chunks(_CHUNK_SIZE))

    def _send_body(self, chunks: Iterator[bytes]) -> None:
        try:
            for chunk in chunks:
                self.wfile.write(chunk)
        except ToolkitError as error:  # the client sees a truncated body
            self.server.last_error = error

    def log_message(self, format: str, *args: Any) -> None:
        """Discard the access log, which the base class prints to stderr."""
