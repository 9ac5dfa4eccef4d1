"""The supported hosted services, and a channel on one of them."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import urlsplit

from toolkit.channel.local_files import PackageFile
from toolkit.channel.storage import open_reader
from toolkit.channel.storage.base import ChannelReader
from toolkit.channel.storage.http import HttpReader
from toolkit.channel.upload import protocols
from toolkit.channel.upload.client import DuplicatePackageError, UploadClient
from toolkit.core.context import Context
from toolkit.core.errors import InputError, NetworkError, ToolkitError
from toolkit.core.location import Location, expand_variables
from toolkit.network.credentials import Credential, find_stored_credential, split_credential
from toolkit.network.http_client import HttpClient


@dataclass(frozen=True)
class Service:
    api_key_variable: str
    upload_package: Callable[[UploadClient, str, PackageFile], None]
    read_auth_type: Literal["bearer", "token"]  # how a read request sends the API key
    # The template of a channel's URL. None if it is on another host, which --channel specifies.
    read_url_template: str | None
    # Without these, an upload request is authenticated like a read request.
    upload_header_templates: Mapping[str, str] = field(default_factory=dict)
    path_segments: tuple[str, ...] = ("CHANNEL",)  # the end of the target's path
    allows_namespace: bool = False  # whether one more segment may precede `path_segments`
    accepts_password: bool = False  # whether the API supports HTTP basic authentication
    is_always_public: bool = False  # whether an upload creates public packages
    read_path_prefix: str = ""  # precedes the channel's name in read URLs, but not in upload URLs
    read_username: str = ""  # on the separate read host, the API key is this user's password


SERVICES = {
    "prefix": Service(
        "PREFIX_API_KEY", protocols.upload_to_prefix, "bearer", "{url}", allows_namespace=True
    ),
    "quetz": Service(
        "QUETZ_API_KEY",
        protocols.upload_to_quetz,
        "token",
        "{server}/get/{channel}",
        {"X-API-Key": "{key}"},
        read_path_prefix="/get",
    ),
    "artifactory": Service(
        "ARTIFACTORY_TOKEN",
        protocols.upload_to_artifactory,
        "bearer",
        "{url}",
        accepts_password=True,
        read_path_prefix="/api/conda",
    ),
    "anaconda": Service(
        "ANACONDA_API_KEY",
        protocols.upload_to_anaconda,
        "token",
        None,
        {
            "Authorization": "token {key}",
            "Accept": "application/json",
            "X-Binstar-Api-Version": "1.12.2",
        },
        path_segments=("OWNER",),
        is_always_public=True,
    ),
    "cloudsmith": Service(
        "CLOUDSMITH_API_KEY",
        protocols.upload_to_cloudsmith,
        "bearer",
        None,
        {"X-Api-Key": "{key}", "Accept": "application/json"},
        path_segments=("OWNER", "REPO"),
        read_username="token",
    ),
}


class HostedChannel:
    """The channel at `location`, which has the format SERVICE+https://SERVER/CHANNEL.

    `read_location` is the channel's URL, for a service that serves packages from another host. Its
    variables are expanded only for such a service, so that other targets do not require them.
    """

    def __init__(
        self, context: Context, location: Location, read_location: Location | None = None
    ) -> None:
        service_name, api_location = location.split_service()
        assert service_name
        self._context = context
        self.service_name, self.service = service_name, SERVICES[service_name]
        url, url_credential = split_credential(api_location)
        self.url = url.rstrip("/")
        self._server_url, self._channel_path = self._split_url()
        self._api_key = self._find_api_key(url_credential)
        self.reader = HttpReader(self._create_read_client(read_location))

    def upload(self, package: PackageFile) -> None:
        headers = {
            name: template.format(key=self._api_key.secret)
            for name, template in self.service.upload_header_templates.items()
        }
        client = UploadClient(
            HttpClient(self._context, self._server_url, self._api_key),
            headers or {"Authorization": str(self._api_key.authorization_header)},
        )
        try:
            self.service.upload_package(client, self._channel_path, package)
        except DuplicatePackageError:
            raise ToolkitError(
                f"{self.url} already has {package.key}, but {self.reader.url} does not list it, so "
                "the hashes cannot be compared. If it was just published, wait for the service to "
                "index it. If it is private, store credentials for that host. If it is another "
                "build, raise the build number."
            ) from None

    def _split_url(self) -> tuple[str, str]:
        """Return the API's base URL, and the channel's path relative to it."""
        expected_segments = self.service.path_segments
        segment_count = len(list(filter(None, urlsplit(self.url).path.split("/"))))
        if segment_count < len(expected_segments):
            raise InputError(
                f"the path of the target {self.url} is too short, expected "
                f"{self.service_name}+https://SERVER/{'/'.join(expected_segments)}."
            )
        max_count = len(expected_segments) + self.service.allows_namespace
        server_url, *segments = self.url.rsplit("/", min(segment_count, max_count))
        return server_url.removesuffix(self.service.read_path_prefix), "/".join(segments)

    def _find_api_key(self, url_credential: Credential | None) -> Credential:
        """A password is never used as a token, which could expose it in a URL or a server log."""
        auth_type, variable = self.service.read_auth_type, self.service.api_key_variable
        if not url_credential and (api_key := os.environ.get(variable, "").strip()):
            return Credential(auth_type, api_key, variable)
        credential = url_credential or find_stored_credential(
            self._context, self.url, allow_password=self.service.accepts_password
        )
        if not credential:
            raise NetworkError(
                f"{self.url} requires an API key, and none was found. Set {variable}, or store a "
                "token in RATTLER_AUTH_FILE or (with the keyring extra) the keyring. A password, "
                "as in .netrc, is not used as a key."
            )
        if credential.auth_type != "basic":
            return Credential(auth_type, credential.secret, credential.source)
        if url_credential and not credential.secret:  # https://KEY@SERVER/
            return Credential(auth_type, credential.username, credential.source)
        if not self.service.accepts_password:
            raise InputError(
                f"the URL of {self.url} contains a password, but {self.service_name} expects an "
                f"API key. Remove the password, and set {variable}."
            )
        return credential

    def _create_read_client(self, read_location: Location | None) -> HttpClient:
        if template := self.service.read_url_template:
            url = template.format(url=self.url, server=self._server_url, channel=self._channel_path)
            return HttpClient(self._context, url, self._api_key)
        if not read_location:
            raise InputError(
                f"{self.service_name} serves packages from a different host than its API. Pass "
                "that host with --channel URL, so that the published files can be checked."
            )
        read_location = Location(expand_variables(read_location.get_raw_value()))
        client = HttpClient.from_channel_url(self._context, read_location)
        if client.credential:
            return client
        credential = self._api_key
        if not client.is_same_origin(self.url):
            if not _is_conda_host_of_api(client.url, self.url):
                return client
            if username := self.service.read_username:
                credential = replace(credential, auth_type="basic", username=username)
        return HttpClient(self._context, client.url, credential)


def find_service(location: Location) -> Service | None:
    """Return the service in SERVICE+https://SERVER/CHANNEL, or None for any other location."""
    service_name, api_location = location.split_service()
    return SERVICES.get(service_name) if service_name and api_location.is_http else None


def open_source(context: Context, location: Location) -> ChannelReader:
    """Like `open_reader`, but also accept SERVICE+https://SERVER/CHANNEL."""
    if (service := find_service(location)) and service.read_url_template:
        return HostedChannel(context, location).reader
    return open_reader(context, location)


def _is_conda_host_of_api(channel_url: str, api_url: str) -> bool:
    """Return whether the hosts are conda.DOMAIN and api.DOMAIN, as at Anaconda and Cloudsmith."""
    channel, api = urlsplit(channel_url), urlsplit(api_url)
    label, _, domain = api.netloc.partition(".")
    return label == "api" and (channel.scheme, channel.netloc) == (api.scheme, f"conda.{domain}")
