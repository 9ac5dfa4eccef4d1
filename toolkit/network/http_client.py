"""The HTTP client. A credential is sent only to the origin that it belongs to.

py-rattler's client is not used. After a redirect it sends a conda token to the next host in
`Referer`, its errors do not distinguish an invalid certificate from a timeout, and its timeout
applies to the entire download instead of each read.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import quote, unquote, urljoin, urlsplit

from toolkit.core.context import Context
from toolkit.core.errors import InputError, NetworkError
from toolkit.core.location import Location, strip_credentials
from toolkit.network import request_errors
from toolkit.network.client_config import get_client_config
from toolkit.network.credentials import Credential, find_stored_credential, split_credential

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse

    from toolkit.network.request_body import RequestBody

_CHUNK_SIZE = 2**18
_MAX_REDIRECTS = 10
_REDIRECT_STATUSES = (301, 302, 303, 307, 308)
_RETRY_STATUSES = (429, 500, 502, 503, 504)
_RETRY_DELAY_SECONDS = (0.2, 1.0)
_USER_AGENT = "onednn-toolkit"
_SAFE_URL_CHARACTERS = "%/:=&?~+!$,;'@()*[]"


@dataclass(frozen=True)
class HttpResponse(contextlib.AbstractContextManager["HttpResponse"]):
    """A response whose body has not been read. `context` is None if the body is a local file."""

    url: str
    status: int
    headers: Mapping[str, str]
    body: BaseHTTPResponse | BinaryIO
    context: Context | None = None

    def iter_chunks(self, chunk_size: int = _CHUNK_SIZE) -> Iterator[bytes]:
        with translate_errors(self.context, self.url) if self.context else contextlib.nullcontext():
            while chunk := self.body.read(chunk_size):
                yield chunk

    def __exit__(self, *_: object) -> None:
        self.body.close()


@dataclass(frozen=True)
class HttpClient:
    """A client for one origin. `url` contains no credentials."""

    context: Context = field(repr=False, compare=False)
    url: str
    credential: Credential | None

    @classmethod
    def from_url(cls, context: Context, location: Location) -> HttpClient:
        """Use the credential in `location`, or else the one that is stored for its host."""
        url, credential = split_credential(location)
        return cls(context, url, credential or find_stored_credential(context, url))

    @classmethod
    def from_channel_url(cls, context: Context, location: Location) -> HttpClient:
        """Like `from_url`, for a base URL that file paths are appended to."""
        client = cls.from_url(context, location)
        parts = urlsplit(client.url)
        if parts.query or "@" in parts.path:
            raise InputError(
                "a channel URL must have no query, and no @ in its path. In a password, write / "
                "and ? as %2F and %3F."
            )
        return cls(context, client.url.rstrip("/"), client.credential)

    def stream(self, url: str) -> Iterator[bytes]:
        """Yield the body of `url` in chunks. A failed request raises `NetworkError`."""
        with self.open(url) as response:
            yield from response.iter_chunks()

    def open(self, url: str, conditional_headers: Mapping[str, str] = {}) -> HttpResponse:
        """Send a GET request. The status is 200, or with `conditional_headers` possibly 304."""
        if _is_file_url(url) and _is_file_url(self.url):
            return _open_file(url)

        def send_get(request_url: str) -> BaseHTTPResponse:
            headers, credential = dict(conditional_headers), self._get_credential(request_url)
            if credential and credential.authorization_header:
                headers["Authorization"] = credential.authorization_header
            return send_request(self.context, request_url, headers)

        with translate_errors(self.context, url):
            credential = self._get_credential(url)
            response, final_url = follow_redirects(
                url,
                credential.add_token(url) if credential else url,
                send_get,
                lambda _, target_url: self._remove_foreign_token(url, target_url),
            )
            if response.status == 200 or (conditional_headers and response.status == 304):
                return HttpResponse(url, response.status, response.headers, response, self.context)
            response.close()
            raise self.create_status_error(response.status, url, final_url)

    def is_same_origin(self, url: str) -> bool:
        """Return whether `url` has this origin, or upgrades it to https on the default ports."""
        scheme, host, port = origin = _get_origin(self.url)
        other_origin = _get_origin(url)
        is_upgrade = (scheme, port) == ("http", 80) and other_origin == ("https", host, 443)
        return other_origin == origin or is_upgrade

    def create_status_error(self, status: int, display_url: str, final_url: str) -> NetworkError:
        """`final_url` is the URL, after any redirects, that responded with `status`."""
        proxy_url = get_client_config(self.context).select_proxy(final_url)
        if proxy_url and status == 407:
            return request_errors.create_proxy_status_error(status, display_url, proxy_url)
        credential = self._get_credential(final_url)
        if not self.is_same_origin(final_url):
            display_url += f", served by {urlsplit(final_url).hostname},"
        # Only over plain HTTP can a proxy's response be mistaken for the server's.
        if Location(final_url).scheme != "http":
            proxy_url = None
        return request_errors.create_status_error(
            status, display_url, credential.source if credential else None, proxy_url
        )

    def _get_credential(self, url: str) -> Credential | None:
        return self.credential if self.credential and self.is_same_origin(url) else None

    def _remove_foreign_token(self, display_url: str, target_url: str) -> str:
        """Remove the conda token from a redirect to another origin. Servers often copy the path."""
        credential = self.credential
        if credential and credential.auth_type == "token" and not self.is_same_origin(target_url):
            target_url = target_url.replace(f"/t/{quote(credential.secret)}/", "/")
            if credential.secret in unquote(target_url):
                raise NetworkError(
                    f"{display_url} redirects to another host with the conda token in the URL."
                )
        return target_url


def stream_file(url: str) -> Iterator[bytes]:
    """Yield the content of a `file:` URL in chunks. A missing file raises `NotFoundError`."""
    with _open_file(url) as response:
        yield from response.iter_chunks()


def require_online(context: Context, url: str) -> None:
    """Raise `NetworkError` in offline mode. `url` must contain no credentials."""
    if get_client_config(context).is_offline:
        raise NetworkError(
            f"cannot request {url}: offline mode (--offline, or conda's `offline` setting) "
            "forbids the request."
        )


def send_request(
    context: Context,
    url: str,
    headers: Mapping[str, str],
    method: str = "GET",
    body: RequestBody | None = None,
) -> BaseHTTPResponse:
    """Send a request, with retries after 429 and 5xx. Return a response with any status."""
    from toolkit.network import transport

    require_online(context, strip_credentials(url))
    config, encoded_url = get_client_config(context), _encode_url(url)
    headers = {"User-Agent": _USER_AGENT, **headers, **(body.get_headers() if body else {})}
    for delay in _RETRY_DELAY_SECONDS:
        response = transport.send_once(config, method, encoded_url, headers, body)
        if response.status not in _RETRY_STATUSES:
            return response
        response.close()
        time.sleep(delay)
    return transport.send_once(config, method, encoded_url, headers, body)


def follow_redirects(
    display_url: str,
    url: str,
    send: Callable[[str], BaseHTTPResponse],
    get_next_url: Callable[[int, str], str],
) -> tuple[BaseHTTPResponse, str]:
    """Call `send` until it returns a response that is not a redirect. Return that and its URL.

    `get_next_url` receives a redirect's status and target. It returns the URL to request, or
    raises to reject the redirect.
    """
    for _ in range(_MAX_REDIRECTS):
        response = send(url)
        target = response.headers.get("Location")
        if response.status not in _REDIRECT_STATUSES or not target:
            return response, url
        response.close()
        target_url = urljoin(url, target)
        if is_protocol_downgrade(url, target_url):
            raise NetworkError(
                f"{display_url} redirects to a less secure protocol, which is not followed."
            )
        url = get_next_url(response.status, target_url)
    raise NetworkError(f"{display_url} redirects more than {_MAX_REDIRECTS} times.")


def is_protocol_downgrade(url: str, next_url: str) -> bool:
    """Return whether the scheme of `next_url` is neither https nor that of `url`."""
    return Location(next_url).scheme not in ("https", Location(url).scheme)


@contextlib.contextmanager
def translate_errors(context: Context, url: str, operation: str = "download of") -> Iterator[None]:
    """Raise a failed request to `url`, which must contain no credentials, as `NetworkError`."""
    from toolkit.network import transport

    try:
        yield
    except transport.TRANSPORT_ERRORS as error:
        config = get_client_config(context)
        raise transport.to_network_error(config, url, error, operation) from None


def _encode_url(url: str) -> str:
    """Percent-encode `url`. Reject it if urllib3 might find another host in it than `urlsplit`."""
    encoded_url = quote(url, _SAFE_URL_CHARACTERS)
    parts = urlsplit(encoded_url)
    is_unambiguous = parts.netloc == urlsplit(url).netloc and "@" not in parts.netloc
    if not (Location(encoded_url).is_http and parts.hostname and is_unambiguous):
        raise NetworkError(
            f"cannot request {strip_credentials(url)}: expected an http or https URL with a valid "
            "host and no userinfo."
        )
    return encoded_url


def _get_origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _is_file_url(url: str) -> bool:
    location = Location(url)
    return location.is_url and location.is_local


def _open_file(url: str) -> HttpResponse:
    path = Path(unquote(urlsplit(url).path))
    try:
        return HttpResponse(url, 200, {"Content-Length": str(path.stat().st_size)}, path.open("rb"))
    except (FileNotFoundError, NotADirectoryError):
        raise request_errors.NotFoundError(f"{path} does not exist.") from None
