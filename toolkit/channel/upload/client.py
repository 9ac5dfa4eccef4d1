"""A client for an upload API. Its credentials never follow a redirect to another origin."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

from toolkit.core.errors import NetworkError, ToolkitError
from toolkit.core.location import strip_credentials
from toolkit.network.http_client import (
    HttpClient,
    follow_redirects,
    is_protocol_downgrade,
    send_request,
    translate_errors,
)
from toolkit.network.request_body import RequestBody

T = TypeVar("T")
_MAX_RESPONSE_BYTES = 2**20
_METHOD_PRESERVING_REDIRECTS = (307, 308)


class DuplicatePackageError(ToolkitError):
    """The service already has a file with this name."""


@dataclass(frozen=True)
class ApiResponse:
    url: str
    content: bytes = field(repr=False)

    def get_field(self, name: str, expected_type: type[T]) -> T:
        try:
            value: Any = json.loads(self.content)[name]
        except (ValueError, LookupError, TypeError, RecursionError):
            value = None
        if not isinstance(value, expected_type):
            raise NetworkError(
                f"the response of {self.url} has no JSON field {name!r} of type "
                f"{expected_type.__name__}. Check that --to is the URL of the service's API."
            )
        return value


@dataclass(frozen=True)
class UploadClient:
    http_client: HttpClient  # for the API's base URL; errors name the source of its credential
    headers: Mapping[str, str] = field(repr=False)  # includes the credentials

    def send(self, method: str, path: str, body: RequestBody | None = None) -> ApiResponse:
        """Request `path`, which is relative to the base URL. Raise unless the status is 2xx."""
        return self._send_to_url(method, f"{self.http_client.url}/{path}", body)

    def post_json(self, path: str, value: object) -> ApiResponse:
        return self.send("POST", path, RequestBody.from_json(value))

    def post_to_storage(self, url: str, body: RequestBody) -> None:
        """Post to a presigned `url` that the API returned, without the credentials."""
        self._validate_scheme(url)
        anonymous_client = HttpClient(self.http_client.context, url, None)
        UploadClient(anonymous_client, {})._send_to_url("POST", url, body)

    def put_to_upload_host(self, url: str, body: RequestBody) -> None:
        """Put with the credentials to a `url` that the API returned, in the API's own domain."""
        self._validate_scheme(url)
        label, _, domain = urlsplit(self.http_client.url).netloc.partition(".")
        is_sibling = label == "api" and urlsplit(url).netloc.partition(".")[2] == domain
        if not (is_sibling or self.http_client.is_same_origin(url)):
            raise NetworkError(
                f"{self.http_client.url} requests an upload with the API key to "
                f"{strip_credentials(url)}, which is in another domain. The key was not sent there."
            )
        upload_host_client = replace(self.http_client, url=url)
        UploadClient(upload_host_client, self.headers)._send_to_url("PUT", url, body)

    def _send_to_url(self, method: str, url: str, body: RequestBody | None) -> ApiResponse:
        client, display_url = self.http_client, strip_credentials(url)

        def validate_redirect(status: int, target_url: str) -> str:
            if client.credential and not client.is_same_origin(target_url):
                raise NetworkError(
                    f"{display_url} redirects to another host, {urlsplit(target_url).hostname}, "
                    "which was not sent the API key. Set --to to the service's final URL."
                )
            if body and status not in _METHOD_PRESERVING_REDIRECTS:  # it would become a GET
                raise client.create_status_error(status, display_url, url)
            return target_url

        send = partial(send_request, client.context, headers=self.headers, method=method, body=body)
        with translate_errors(client.context, display_url, "upload to"):
            response, final_url = follow_redirects(display_url, url, send, validate_redirect)
            with response:
                status, content = response.status, response.read(_MAX_RESPONSE_BYTES)
        if 200 <= status < 300:
            return ApiResponse(display_url, content)
        if status == 409 or (status in (400, 422) and b"already exist" in content):
            raise DuplicatePackageError(f"{display_url} already exists.")
        raise client.create_status_error(status, display_url, final_url)

    def _validate_scheme(self, upload_url: str) -> None:
        if is_protocol_downgrade(self.http_client.url, upload_url):
            raise NetworkError(
                f"{strip_credentials(self.http_client.url)} directs the upload to a less secure "
                "protocol."
            )
