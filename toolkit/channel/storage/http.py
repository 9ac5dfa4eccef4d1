"""A read-only channel on a web server."""

from collections.abc import Iterator

from toolkit.channel.storage import reachability
from toolkit.channel.storage.base import SUBDIR_PATTERN, ChannelReader
from toolkit.conda.channels import list_known_subdirs
from toolkit.core.errors import NetworkError
from toolkit.network.http_client import HttpClient
from toolkit.network.request_errors import NotFoundError


def list_conda_subdirs() -> list[str]:
    """Return every subdir that a channel may have, for storage that cannot be listed."""
    return sorted(filter(SUBDIR_PATTERN.fullmatch, list_known_subdirs()))


class HttpReader(ChannelReader):
    def __init__(self, client: HttpClient) -> None:
        self._client = client
        self.url = client.url.rstrip("/")

    def stream(self, url: str) -> Iterator[bytes]:
        return self._client.stream(url)

    def list_subdirs(self) -> list[str]:
        return list_conda_subdirs()

    def get_public_reason(self) -> str | None:
        """Return why the channel counts as public, or None if it is private."""
        if not reachability.is_on_internet(self.url):
            return None
        anonymous_reader = HttpReader(HttpClient(self._client.context, self.url, None))
        is_private = False
        for subdir in "noarch", "linux-64":
            key = f"{subdir}/repodata.json"
            try:
                if anonymous_reader.read_required(key).lstrip().startswith(b"{"):
                    return f"anyone can read {self.url} without credentials"
                is_private = True  # the response is a login page
            except NetworkError as error:
                has_index = self.read(key) is not None  # raises if the server is down
                is_private = is_private or has_index or not isinstance(error, NotFoundError)
        if is_private:
            return None
        return (
            f"{self.url} has no index and requires no credentials: either the URL is wrong, or the "
            "channel is empty and may be public"
        )
