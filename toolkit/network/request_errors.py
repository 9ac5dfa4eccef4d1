"""The error for each way in which a request can fail, shared by the HTTP and S3 clients."""

import importlib.util
import math
import os
import re

from toolkit.core.errors import InputError, NetworkError
from toolkit.core.location import strip_credentials

_DEFAULT_TIMEOUT_SECONDS = 30
_MAX_TIMEOUT_SECONDS = 86_400
_REASON_PHRASES = {401: " Unauthorized", 403: " Forbidden", 404: " Not Found"}


class HttpStatusError(NetworkError):
    """The server responded with an error status."""


class NotFoundError(HttpStatusError):
    """The requested file does not exist."""


class IncompleteTransferError(NetworkError):
    """The server closed the connection early. A retry may succeed."""


def get_read_timeout() -> float:
    """Return the timeout in seconds for each socket operation. It does not limit the total time."""
    raw_value = os.environ.get("TOOLKIT_TIMEOUT") or _DEFAULT_TIMEOUT_SECONDS
    try:
        seconds = float(raw_value)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= _MAX_TIMEOUT_SECONDS:
        raise InputError(
            f"TOOLKIT_TIMEOUT must be a positive number of seconds, at most "
            f"{_MAX_TIMEOUT_SECONDS}, got {raw_value!r}."
        )
    return seconds


def create_status_error(
    status: int, url: str, credential_source: str | None, proxy_url: str | None = None
) -> NetworkError:
    """`credential_source` is None if no credential was sent.

    `proxy_url` is the proxy that may have generated the response, if there is one.
    """
    advice = _get_status_advice(status, credential_source)
    if proxy_url and status not in (401, 404):
        advice += f" The response may come from the proxy {strip_credentials(proxy_url)}."
    error_type = NotFoundError if status == 404 else HttpStatusError
    return error_type(f"{url} returned {status}{_REASON_PHRASES.get(status, '')}. {advice}")


def _get_status_advice(status: int, credential_source: str | None) -> str:
    if 300 <= status < 400:
        return "The URL redirects: give its final address."
    if credential_source:
        credentials = f"the credentials from {credential_source}"
        advice = {
            401: f"The server rejected {credentials}: they are wrong or have expired.",
            403: f"The server denies access with {credentials}. Ask its administrator for access.",
            404: f"Check the URL, and that {credentials} grant access to it.",
        }
    else:
        setup = "Put credentials for this host in RATTLER_AUTH_FILE, ~/.netrc or the keyring."
        if not importlib.util.find_spec("keyring"):
            setup += ' The keyring was not read: that requires pip install ".[keyring]".'
        advice = {
            401: f"The server requires credentials, and none were sent. {setup}",
            403: f"The server denies access without credentials. {setup}",
            404: "Check the URL. Some servers also return 404 when credentials are missing.",
        }
    return advice.get(status, "Try again later, or contact the server's administrator.")


def create_proxy_status_error(status: int, url: str, proxy_url: str) -> NetworkError:
    if status == 407:
        advice = "It requires valid credentials: write its URL as http://USER:PASSWORD@HOST:PORT."
    else:
        advice = (
            "Ask its administrator to allow the host, add the host to NO_PROXY, or use a mirror."
        )
    return NetworkError(
        f"the proxy {strip_credentials(proxy_url)} rejected {url} with status {status}. {advice}"
    )


def create_proxy_error(cause: object, url: str, proxy_url: str) -> NetworkError:
    """Return the error for a connection through a proxy that failed with `cause`."""
    # A rejected CONNECT request has no exception class, so only the text identifies it.
    if match := re.search(r"Tunnel connection failed: (\d+)", str(cause)):
        return create_proxy_status_error(int(match[1]), url, proxy_url)
    reason = getattr(cause, "strerror", None) or "the connection failed"
    route = f"{url} through the proxy {strip_credentials(proxy_url)}"
    return create_connection_error(route, reason)


def create_certificate_error(
    url: str, reason: str, bundle_variable: str = "SSL_CERT_FILE"
) -> NetworkError:
    return NetworkError(
        f"the TLS certificate of {url} is not trusted: {reason.rstrip('.')}. If your organization "
        f"has its own certificate authority, set {bundle_variable}, or ssl_verify in .condarc, to "
        "a CA bundle that contains it."
    )


def create_timeout_error(url: str) -> NetworkError:
    return NetworkError(
        f"{url} timed out: no data was received for {get_read_timeout():g} s. "
        "Check the network and the proxy, or increase TOOLKIT_TIMEOUT."
    )


def create_connection_error(url: str, reason: str) -> NetworkError:
    return NetworkError(f"cannot reach {url}: {reason}. Check the URL, the network and the proxy.")
