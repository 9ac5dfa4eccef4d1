"""Channel URLs, platform subdirectories, and one subdirectory's `repodata.json`."""

import rattler
from rattler import RepoDataRecord, SparseRepoData

from toolkit.conda.errors import InvalidMetadataError


def get_channel_url(channel: str) -> str:
    """Return the URL of a channel name or URL as it appears in records, with a trailing slash.

    A name is resolved with the default channel alias, not with the user's settings.
    """
    return str(rattler.Channel(channel).base_url)


def get_host_subdir() -> str:
    """Return the conda platform of this host, such as `linux-64`."""
    return str(rattler.Subdir.current())


def list_known_subdirs() -> list[str]:
    """Return every platform subdirectory that py-rattler knows, including `noarch`."""
    return [str(subdir) for subdir in rattler.Subdir.all()]


class SparseIndex:
    """The `content` of a `repodata.json`. A package's records are parsed only on request.

    The constructor raises `InvalidMetadataError` if `content` is not a conda index.
    """

    def __init__(self, channel_url: str, subdir: str, content: bytes) -> None:
        channel = rattler.Channel(channel_url)
        try:
            self.solver_source = SparseRepoData.from_bytes(channel, subdir, content)
        except OSError as error:
            raise InvalidMetadataError(str(error)) from error

    def load_records(self, package_name: str) -> list[RepoDataRecord]:
        return self.solver_source.load_records(rattler.PackageName(package_name))
