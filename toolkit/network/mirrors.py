"""Select the mirrors of a channel from the user's settings, and read files from them in order."""

from collections.abc import Iterator, Mapping

from toolkit.core.context import Context
from toolkit.core.errors import InputError, NetworkError
from toolkit.core.location import Location, expand_variables
from toolkit.network.channel_config import ChannelConfig
from toolkit.network.client_config import get_client_config
from toolkit.network.http_client import HttpClient, HttpResponse


class MirroredChannel:
    """The channel at `upstream_url`, or its mirrors. Each mirror has its own credential.

    A key is the path of a file relative to the channel, such as `noarch/repodata.json`.
    """

    def __init__(self, context: Context, upstream_url: str) -> None:
        self.name = upstream_url.rpartition("/")[2]
        locations = [
            Location(expand_variables(raw_value.strip()).rstrip("/"))
            for raw_value in _select_mirrors(context, upstream_url)
        ]
        self.is_mirrored = locations not in ([], [Location(upstream_url)])
        if self.is_mirrored:
            self._clients = _create_clients(context, self.name, locations)
        else:
            self._clients = [HttpClient(context, upstream_url, None)]
        self.url = self._clients[0].url  # of the first mirror, without credentials

    @property
    def is_single_anonymous_url(self) -> bool:
        """Whether `url` alone, without a credential, is equivalent to this object."""
        return len(self._clients) == 1 and not self._clients[0].credential

    def stream(self, key: str) -> Iterator[bytes]:
        with self.open(key) as response:
            yield from response.iter_chunks()

    def open(self, key: str, conditional_headers: Mapping[str, str] = {}) -> HttpResponse:
        """Return the first successful response. If every mirror fails, raise the first error."""
        errors = []
        for client in self._clients:
            try:
                return client.open(f"{client.url}/{key}", conditional_headers)
            except NetworkError as error:
                errors.append(error)
        raise errors[0]


def _select_mirrors(context: Context, upstream_url: str) -> list[str]:
    """Return the mirrors as configured, in order. The list is empty if there are none."""
    default_alias, _, name = upstream_url.rpartition("/")
    client_config = get_client_config(context)
    channel_config = ChannelConfig(client_config.conda, default_alias)
    if context.mirror:
        location = Location(expand_variables(context.mirror.strip()))
        channel_config.validate_url(
            location.get_raw_value() if location.is_url else location.to_path().as_uri()
        )
        return [context.mirror]

    def is_mirror_list(urls: list[str]) -> bool:
        """Miniforge's default `mirrored_channels` starts with the upstream URL, and is ignored."""
        return bool(urls) and urls[0].rstrip("/") != upstream_url

    conda_urls = channel_config.resolve_channel(name)
    if not is_mirror_list(conda_urls) and (listed_url := channel_config.find_listed_url(name)):
        conda_urls = [listed_url]
    for url in conda_urls:
        channel_config.validate_url(url)
    # conda ignores mamba's and pixi's settings, so they apply only if it would read upstream.
    candidates = [conda_urls, client_config.conda.get("mirrored_channels", {}).get(name, [])]
    pixi_mirrors = {
        url.rstrip("/"): mirrors if isinstance(mirrors, list) else [mirrors]
        for url, mirrors in client_config.pixi.get("mirrors", {}).items()
    }
    for url, suffix in (upstream_url, ""), (default_alias, f"/{name}"):
        candidates.append([str(base).rstrip("/") + suffix for base in pixi_mirrors.get(url, [])])
    return next(filter(is_mirror_list, candidates), [])


def _create_clients(context: Context, name: str, locations: list[Location]) -> list[HttpClient]:
    """Skip the schemes that only pixi or mamba supports, such as `oci://`."""
    clients = []
    for location in locations:
        if location.is_local:
            if not (directory := location.to_path()).is_dir():
                raise InputError(
                    f"the mirror {directory} is not a conda channel: there is no such directory."
                )
            clients.append(HttpClient(context, directory.as_uri(), None))
        elif location.is_http:
            clients.append(HttpClient.from_channel_url(context, location))
    if not clients:
        raise InputError(
            f"cannot read the mirror of {name}: {locations[0].scheme}:// is not supported. "
            "Set --mirror to a directory, or to an http or https URL."
        )
    return clients
