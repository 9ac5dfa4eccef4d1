"""The private channel's packages for one platform."""

from collections.abc import Iterator

from toolkit.channel.index import repodata
from toolkit.channel.storage.base import ChannelReader
from toolkit.conda.channels import SparseIndex
from toolkit.conda.errors import InvalidMetadataError
from toolkit.conda.records import RepoDataRecord
from toolkit.core.errors import InputError
from toolkit.core.parallel import run_in_parallel
from toolkit.model.packages import is_managed_package
from toolkit.model.variant import ONEDNN_PACKAGE, Variant, find_variant_for_build


class PrivateChannel:
    """The constructor reads the indexes of `platform` and of noarch."""

    def __init__(self, reader: ChannelReader, platform: str) -> None:
        self.url, self.platform = reader.url, platform
        self._reader = reader
        self._repodata = repodata.RepodataCache(reader)
        platform_index, noarch_index = run_in_parallel(
            self._read_index, [platform, repodata.NOARCH]
        )
        if not noarch_index:  # Every channel has one, so report the server's error for it.
            reader.read_required(f"{repodata.NOARCH}/{repodata.REPODATA_FILE}")
        self.indexes = [index for index in (platform_index, noarch_index) if index]

    def list_records(self, name: str) -> list[RepoDataRecord]:
        """Return every build of the package `name`."""
        return [record for index in self.indexes for record in index.load_records(name)]

    def list_variants(self) -> list[Variant]:
        """Return the published variants, in order of preference."""
        builds = (str(record.build) for record in self.list_records(ONEDNN_PACKAGE))
        variants = {find_variant_for_build(build, self.platform) for build in builds}
        return sorted(filter(None, variants), key=lambda variant: (variant.rank, variant.name))

    def contains(self, record: RepoDataRecord) -> bool:
        """Return whether the record's URL is that of a package in this channel."""
        return any(record.url == other.url for other in self.list_records(record.name.normalized))

    def is_yanked(self, installed_record: RepoDataRecord) -> bool:
        name, file_name = installed_record.name.normalized, installed_record.file_name
        indexed_records = self.list_records(name)
        # The URL is not enough: a channel can have several, such as a bucket's and a server's.
        may_be_private = (
            is_managed_package(name, str(installed_record.build))
            or installed_record.url.startswith(f"{self.url}/")
            or indexed_records
        )
        if not may_be_private or any(record.file_name == file_name for record in indexed_records):
            return False
        return file_name in self._repodata.list_removed_files(str(installed_record.subdir))

    def stream_package(self, record: RepoDataRecord) -> Iterator[bytes]:
        require_sha256(record)
        return self._reader.stream(record.url)

    def _read_index(self, subdir: str) -> SparseIndex | None:
        if not (content := self._repodata.get_bytes(subdir)):
            return None
        try:
            return SparseIndex(self.url, subdir, content)
        except InvalidMetadataError:
            index_url = self._reader.get_url(f"{subdir}/{repodata.REPODATA_FILE}")
            raise InputError(
                f"{index_url} is not a conda index. It may be a login page, or corrupt."
            ) from None


def require_sha256(private_record: RepoDataRecord) -> None:
    """Reject a private package that could not be told apart from a public one of the same name."""
    if not private_record.sha256:
        raise InputError(f"the index has no sha256 for {private_record.url}. Reindex the channel.")
