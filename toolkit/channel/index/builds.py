"""The conda packages that an index lists, whether they are available or yanked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from toolkit.channel.index.repodata import (
    YANK_TABLE_KEY,
    BuildIdentity,
    Entry,
    Repodata,
    get_entries,
    parse_file_name,
)
from toolkit.conda.records import PackageRecord, create_package_record
from toolkit.core.errors import InputError


@dataclass
class Build:
    """One conda package in an index."""

    subdir: str
    file_name: str
    entry: Entry  # empty if another tool removed the package
    is_yanked: bool = False

    @property
    def key(self) -> str:
        return f"{self.subdir}/{self.file_name}"

    @cached_property
    def identity(self) -> BuildIdentity:
        return parse_file_name(self.file_name)

    @property
    def name(self) -> str:
        return self.identity[0]

    @property
    def version(self) -> str:
        return self.identity[1]

    @property
    def build_string(self) -> str:
        return self.identity[2]

    @property
    def depends(self) -> list[str]:
        return list(self.entry.get("depends") or ())

    @cached_property
    def record(self) -> PackageRecord:
        """The record that a match spec is tested against."""
        try:
            build_number = int(self.entry.get("build_number") or 0)
            return create_package_record(*self.identity, build_number, self.subdir)
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"the index entry for {self.key} is not valid: {error}") from None


def iter_builds(repodata_by_subdir: Mapping[str, Repodata]) -> Iterator[Build]:
    """Yield the available builds of each subdir, and then its yanked ones."""
    for subdir, repodata in repodata_by_subdir.items():
        entries = get_entries(repodata)
        for file_name, entry in entries.items():
            yield Build(subdir, file_name, entry)
        yank_table = repodata.get(YANK_TABLE_KEY, {})
        for file_name in repodata.get("removed", ()):
            if file_name not in entries:
                yield Build(subdir, file_name, yank_table.get(file_name, {}), is_yanked=True)
