"""A channel in an S3 bucket. Conditional writes replace a lock, so no lock can become stale."""

import contextlib
import io
import mimetypes
import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote, unquote

import boto3
from botocore import UNSIGNED, exceptions
from botocore.config import Config

from toolkit.channel.storage import reachability
from toolkit.channel.storage.base import SUBDIR_PATTERN, ChannelStore, Snapshot
from toolkit.core.context import Context
from toolkit.core.errors import InputError, NetworkError
from toolkit.core.location import Location
from toolkit.network import request_errors
from toolkit.network.client_config import get_client_config
from toolkit.network.credentials import iter_auth_file_entries
from toolkit.network.http_client import require_online
from toolkit.network.s3_options import S3Options, find_s3_options

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_CHUNK_SIZE = 2**20
_PROBE_KEY = ".conditional-writes"
_PROBE_CONTENT = b"`toolkit publish` checks that the server rejects an overwrite of this object.\n"
_WRITE_CONFLICT_CODES = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
# S3 responds to these with 403 or 400, where another server would respond with 401.
_INVALID_CREDENTIAL_CODES = (
    "InvalidAccessKeyId",
    "SignatureDoesNotMatch",
    "ExpiredToken",
    "InvalidToken",
)


class S3Store(ChannelStore):
    def __init__(self, context: Context, location: Location) -> None:
        match = re.fullmatch(r"(?i:s3)://([\w.-]+)(?:/([^@?#]*))?", location.get_raw_value())
        if not match:
            raise InputError(
                "the S3 location is not valid, expected s3://BUCKET/PREFIX. Set the credentials in "
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a server other than AWS in "
                "AWS_ENDPOINT_URL."
            )
        self._context = context
        self._bucket = match[1]
        self._bucket_url = f"s3://{self._bucket}/"
        self.url = (self._bucket_url + quote(unquote(match[2] or "").strip("/"))).rstrip("/")
        self._credentials, self._credential_source = _find_credentials(context, self.url)
        self._options = find_s3_options(
            context, self._bucket, include_manifest=bool(self._credentials)
        )
        timeout = request_errors.get_read_timeout()
        self._config = Config(
            connect_timeout=timeout,
            read_timeout=timeout,
            proxies={},  # ignore the proxy variables: `select_proxy` decides
            retries={"mode": "standard", "total_max_attempts": 3},
            # Some S3-compatible servers reject the newer checksums. The toolkit compares sha256.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )

    def stream(self, url: str) -> Iterator[bytes]:
        with self._translate_errors(url), contextlib.closing(self._get_object(url)["Body"]) as body:
            yield from body.iter_chunks(_CHUNK_SIZE)

    def list_subdirs(self) -> list[str]:
        prefix = self._to_object_args(f"{self.url}/")["Key"]
        paginator = self._client.get_paginator("list_objects_v2")
        with self._translate_errors(self.url):
            names = [
                common_prefix["Prefix"].removeprefix(prefix).removesuffix("/")
                for page in paginator.paginate(Bucket=self._bucket, Prefix=prefix, Delimiter="/")
                for common_prefix in page.get("CommonPrefixes", [])
            ]
        return sorted(filter(SUBDIR_PATTERN.fullmatch, names))

    def read_snapshot(self, key: str) -> Snapshot:
        url = self.get_url(key)
        try:
            with self._translate_errors(url):
                response = self._get_object(url)
                data = self._join_chunks(key, response["Body"].iter_chunks(_CHUNK_SIZE))
        except request_errors.NotFoundError:
            return Snapshot()
        return Snapshot(data, response["ETag"])

    def put(self, key: str, content: bytes | Path, etag: str | None) -> bool:
        url = self.get_url(key)
        headers: dict[str, Any] = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
        if key.endswith((".html", ".json")):
            headers["ContentType"] = mimetypes.guess_type(key)[0]
        if isinstance(content, bytes):
            headers["CacheControl"] = "no-cache"
        with (
            content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as body,
            self._translate_errors(url),
        ):
            try:
                self._client.put_object(**self._to_object_args(url), Body=body, **headers)
            except exceptions.ClientError as error:
                if _get_error_code(error) not in _WRITE_CONFLICT_CODES:
                    raise
                return False
        return True

    def prepare_to_publish(self) -> None:
        """Reject a server that ignores write conditions: concurrent writers would lose entries."""
        self.put(_PROBE_KEY, _PROBE_CONTENT, None)
        wrong_etag = f'"{"0" * 32}"'
        if any(self.put(_PROBE_KEY, _PROBE_CONTENT, etag) for etag in (None, wrong_etag)):
            raise NetworkError(
                f"{self.url} ignores conditional writes (If-Match, If-None-Match), so publishers "
                "could overwrite each other's files. Nothing was published. Upgrade the server, "
                "or publish to a directory and copy that."
            )

    def is_public(self) -> bool:
        if not reachability.is_on_internet(self._client.meta.endpoint_url):
            return False
        config = self._config.merge(Config(signature_version=UNSIGNED))
        anonymous_client = _create_client(self._context, {}, config, self._options)
        for key in "noarch/repodata.json", _PROBE_KEY:
            url = self.get_url(key)
            with self._translate_errors(url), contextlib.suppress(exceptions.ClientError):
                anonymous_client.head_object(**self._to_object_args(url))
                return True
        return False

    @cached_property
    def _client(self) -> "S3Client":
        """Created on first use, because boto3's search for credentials can send requests."""
        require_online(self._context, self.url)
        try:
            return _create_client(self._context, self._credentials, self._config, self._options)
        except (exceptions.BotoCoreError, ValueError) as error:
            raise InputError(f"the AWS settings are not valid: {error}") from None

    def _get_object(self, url: str) -> Any:
        return self._client.get_object(**self._to_object_args(url))

    def _to_object_args(self, url: str) -> dict[str, Any]:
        if not url.startswith(self._bucket_url):
            raise InputError(
                f"the index of {self.url} refers to {url}, expected a URL in {self._bucket_url}."
            )
        return {"Bucket": self._bucket, "Key": unquote(url.removeprefix(self._bucket_url))}

    @contextlib.contextmanager
    def _translate_errors(self, url: str) -> Iterator[None]:
        """Raise `NetworkError` without the original message, which can contain credentials."""
        try:
            yield
        except exceptions.ClientError as error:
            raise self._create_status_error(url, error) from None
        except exceptions.NoCredentialsError:
            raise NetworkError(
                f"{self.url} needs credentials, and none were found. Set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
            ) from None
        except exceptions.SSLError:
            raise request_errors.create_certificate_error(
                url, "verification failed", "AWS_CA_BUNDLE"
            ) from None
        except (exceptions.ConnectTimeoutError, exceptions.ReadTimeoutError):
            raise request_errors.create_timeout_error(url) from None
        except exceptions.ProxyConnectionError as error:
            proxy = get_client_config(self._context).select_proxy(self._client.meta.endpoint_url)
            cause = error.kwargs.get("error")
            raise request_errors.create_proxy_error(cause, url, proxy or "") from None
        except exceptions.BotoCoreError as error:
            address = f"{url} at {self._client.meta.endpoint_url}"
            raise request_errors.create_connection_error(address, type(error).__name__) from None

    def _create_status_error(self, url: str, error: exceptions.ClientError) -> NetworkError:
        code = _get_error_code(error)
        if code == "NoSuchBucket":
            return NetworkError(f"{url} returned 404 Not Found: create the bucket {self._bucket}.")
        if code == "NotImplemented":
            return NetworkError(
                f"{self.url} does not support conditional writes, which publishing requires."
            )
        if code in _INVALID_CREDENTIAL_CODES:
            return NetworkError(
                f"{self.url} rejected the credentials from {self._credential_source}: they are "
                f"wrong or have expired ({code})."
            )
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        return request_errors.create_status_error(status, url, self._credential_source)


def _get_error_code(error: exceptions.ClientError) -> str | None:
    return error.response.get("Error", {}).get("Code")


def _create_client(
    context: Context, credentials: dict[str, Any], config: Config, options: S3Options | None
) -> "S3Client":
    """pixi's `options` for the bucket override the AWS settings, as they do in pixi."""
    client_config = get_client_config(context)
    region = os.environ.get("AWS_REGION")  # boto3 reads only AWS_DEFAULT_REGION
    endpoint_url = None
    if options:
        endpoint_url, region = options.endpoint_url, options.region or region
        style: Literal["path", "virtual"] = "path" if options.is_path_style else "virtual"
        config = config.merge(Config(s3={"addressing_style": style}))
    session = boto3.Session(**credentials, region_name=region or None)
    verify: str | bool | None = None  # None defers to the AWS settings
    if not client_config.verify_tls:
        verify = False
    elif client_config.ca_bundle and not os.environ.get("AWS_CA_BUNDLE"):
        verify = str(client_config.ca_bundle)
    client = session.client("s3", endpoint_url=endpoint_url, config=config, verify=verify)
    # The proxy depends on the endpoint, which only a client can resolve.
    if proxy := client_config.select_proxy(client.meta.endpoint_url):
        config = config.merge(Config(proxies={"http": proxy, "https": proxy}))
        return session.client("s3", endpoint_url=endpoint_url, config=config, verify=verify)
    return client


def _find_credentials(context: Context, url: str) -> tuple[dict[str, Any], str]:
    """Return the arguments for `boto3.Session`, and a description of their source.

    They come from the auth file entry for the longest prefix of `url`. Without such an entry they
    are empty, and boto3 finds its own.
    """
    prefixes = [url.lower().rsplit("/", depth)[0] for depth in range(url.count("/") - 1)]
    for entry, source in iter_auth_file_entries(context, prefixes):
        match entry:
            case {"S3Credentials": {"access_key_id": str(key), "secret_access_key": str(secret)}}:
                return {
                    "aws_access_key_id": key,
                    "aws_secret_access_key": secret,
                    "aws_session_token": entry["S3Credentials"].get("session_token"),
                }, source
        raise InputError(
            f"the entry for {url} in {source} must be "
            '{"S3Credentials": {"access_key_id": "...", "secret_access_key": "..."}}.'
        )
    return {}, "the AWS settings"
