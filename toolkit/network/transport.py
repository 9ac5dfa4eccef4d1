"""Send one HTTP request with urllib3. Importing urllib3 is slow, so import this module lazily."""

import contextlib
import http.client
import logging
import ssl
import threading
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

import urllib3
from urllib3.connection import HTTPSConnection

from toolkit.core.errors import NetworkError
from toolkit.core.location import Location
from toolkit.network import request_errors
from toolkit.network.client_config import ClientConfig
from toolkit.network.credentials import format_basic_authorization

TRANSPORT_ERRORS = (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError, ValueError)
_thread_state = threading.local()


def _should_log(record: logging.LogRecord) -> bool:
    """urllib3 logs each request's path and query, which can contain a token or a signature."""
    return not getattr(_thread_state, "is_sending", False)


logging.getLogger("urllib3.connection").addFilter(_should_log)
logging.getLogger("urllib3.connectionpool").addFilter(_should_log)


class _TlsConnection(HTTPSConnection):
    def connect(self) -> None:
        super().connect()
        # Avoid InsecureRequestWarning. ClientConfig logs one notice if verification is disabled.
        self.is_verified = True

    def request(self, *args: Any, **kwargs: Any) -> None:
        # A server may reject an upload, and close the connection, before it has read the body.
        # urllib3 still reads the response after EPIPE or ECONNRESET, but not after this error.
        with contextlib.suppress(ssl.SSLEOFError):
            super().request(*args, **kwargs)


class _TlsConnectionPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _TlsConnection


def send_once(
    config: ClientConfig,
    method: str,
    url: str,
    headers: Mapping[str, str],
    body: Iterable[bytes] | None,
) -> urllib3.BaseHTTPResponse:
    """Send a request on a new connection, with no retry or redirect. The body is not yet read."""
    pool_manager = _create_pool_manager(config, url)
    _thread_state.is_sending = True
    try:
        return pool_manager.urlopen(
            method,
            url,
            headers={**headers, "Connection": "close"},
            body=body,
            timeout=request_errors.get_read_timeout(),
            retries=False,
            redirect=False,
            preload_content=False,
            decode_content=False,
        )
    finally:
        _thread_state.is_sending = False


def to_network_error(
    config: ClientConfig, url: str, error: BaseException, operation: str
) -> NetworkError:
    """Convert one of `TRANSPORT_ERRORS`. Its text is omitted, because it can quote a secret URL."""
    cause = _find_root_cause(error)
    if isinstance(cause, ssl.SSLCertVerificationError):
        return request_errors.create_certificate_error(url, cause.verify_message)
    if isinstance(cause, TimeoutError):
        return request_errors.create_timeout_error(url)
    if isinstance(cause, http.client.IncompleteRead | ConnectionResetError):
        return request_errors.IncompleteTransferError(
            f"the {operation} {url} is incomplete: the connection was closed. "
            "Run the command again."
        )
    if proxy_url := config.select_proxy(url):
        return request_errors.create_proxy_error(cause, url, proxy_url)
    reason = getattr(cause, "strerror", None) or type(cause).__name__
    return request_errors.create_connection_error(url, reason)


def _find_root_cause(error: BaseException) -> BaseException:
    """Return the socket, TLS or protocol error that urllib3's exceptions wrap."""
    while isinstance(error, urllib3.exceptions.HTTPError):
        cause = next((arg for arg in error.args if isinstance(arg, Exception)), error.__cause__)
        if cause is None:
            break
        error = cause
    return error


def _create_pool_manager(config: ClientConfig, url: str) -> urllib3.PoolManager:
    ssl_context = config.get_ssl_context() if Location(url).scheme == "https" else None
    pool_manager: urllib3.PoolManager
    if proxy_url := config.select_proxy(url):
        scheme, address, proxy_headers = _parse_proxy_url(proxy_url)
        pool_manager = urllib3.ProxyManager(
            f"{scheme}://{address}",
            proxy_headers=proxy_headers,
            proxy_ssl_context=config.get_ssl_context() if scheme == "https" else None,
            ssl_context=ssl_context,
        )
    else:
        pool_manager = urllib3.PoolManager(ssl_context=ssl_context)
    pool_manager.pool_classes_by_scheme = {
        "http": urllib3.HTTPConnectionPool,
        "https": _TlsConnectionPool,
    }
    return pool_manager


def _parse_proxy_url(proxy_url: str) -> tuple[str, str, dict[str, str]]:
    """Return the scheme, `host:port`, and the headers that authenticate to the proxy."""
    scheme, _, authority = proxy_url.partition("://")
    userinfo, _, address = authority.rpartition("@")  # the password may contain an unescaped /
    headers = {}
    if userinfo:
        username, _, password = map(unquote, userinfo.partition(":"))
        headers["Proxy-Authorization"] = format_basic_authorization(username, password)
    return scheme.lower(), address.partition("/")[0], headers
