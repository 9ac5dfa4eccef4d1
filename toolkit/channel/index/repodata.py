"""Read and update a subdir's `repodata.json`.

New entries are merged in, and existing entries are never recomputed from their packages. That
preserves index patches, and means that a publish opens no package that is already in the channel.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from toolkit.channel.storage.base import ChannelReader, ChannelStore
from toolkit.core.errors import InputError, ToolkitError

if TYPE_CHECKING:  # `install` reads indexes too, and must not wait for the package readers to load
    from toolkit.channel.local_files import PackageFile

Repodata = dict[str, Any]  # a document with the structure of `repodata.json`
Entry = dict[str, Any]  # one package's fields in such a document
BuildIdentity = tuple[str, str, str]  # name, version and build string; equal for both formats

REPODATA_FILE = "repodata.json"
YANK_LOG_FILE = "withdrawn.json"
NOARCH = "noarch"
SECTIONS = ("packages", "packages.conda")
# The toolkit's own top-level key, which clients ignore. It has the entries of the yanked files.
YANK_TABLE_KEY = "withdrawn"
_V3_SECTIONS = ("tar.bz2", "conda")  # under the key `v3`, where file names have no extension
# Flags that only an entry in the yank table has.
_BLOCKED_FLAG = "withdrawn_for_dependency"  # yanked only because it depended on a yanked build
_FROM_V3_FLAG = "withdrawn_from_v3"


class FileConflictError(ToolkitError):
    """The channel has another file with the same name."""

    def __init__(self, key: str, channel_url: str) -> None:
        super().__init__(
            f"{channel_url} already has {key}, with different content. A published file is "
            "immutable: raise the build number (toolkit build --build-number N) and publish again."
        )


class RepodataCache:
    """The `repodata.json` files of a channel. Each is read at most once.

    With `use_yank_log`, a yanked build that another indexer has indexed again counts as yanked.
    """

    def __init__(self, reader: ChannelReader, *, use_yank_log: bool = False) -> None:
        self.reader = reader
        self._use_yank_log = use_yank_log
        # The keys of all these are subdirs. The first is shared with the results of `reload`.
        self._parse_cache: dict[str, tuple[bytes | None, Repodata]] = {}
        self._data: dict[str, bytes | None] = {}
        self._documents: dict[str, Repodata] = {}
        self._entries: dict[str, dict[str, Entry]] = {}
        self._yanked_identities: dict[str, set[BuildIdentity]] = {}

    def get_bytes(self, subdir: str) -> bytes | None:
        """Return the subdir's index as JSON, or None if it has no index."""
        if subdir not in self._data:
            data = self.reader.read(f"{subdir}/{REPODATA_FILE}")
            self._data[subdir] = _read_other_format(self.reader, subdir) if data is None else data
        return self._data[subdir]

    def get_repodata(self, subdir: str) -> Repodata:
        """Return the parsed index, or {} if there is none. The result must not be modified."""
        if subdir not in self._documents:
            data = self.get_bytes(subdir)
            if subdir not in self._parse_cache or self._parse_cache[subdir][0] != data:
                self._parse_cache[subdir] = data, parse_repodata(data, self.reader, subdir)
            repodata = self._parse_cache[subdir][1]
            if (
                self._use_yank_log
                and data
                and (lost_yanks := _read_lost_yanks(repodata, self.reader, subdir))
            ):
                repodata = parse_repodata(data, self.reader, subdir)  # a copy to modify
                _restore_yanks(repodata, lost_yanks)
            self._documents[subdir] = repodata
        return self._documents[subdir]

    def get_entries(self, subdir: str) -> dict[str, Entry]:
        """Return the entry of each available package, by file name."""
        if subdir not in self._entries:
            self._entries[subdir] = get_entries(self.get_repodata(subdir))
        return self._entries[subdir]

    def list_removed_files(self, subdir: str) -> list[str]:
        """Return the file names that the toolkit has yanked, or that another tool has removed."""
        return list(self.get_repodata(subdir).get("removed", ()))

    def is_indexed(self, package: PackageFile) -> bool:
        """Return whether `package` has an entry. Raises `FileConflictError` if the hash differs."""
        return is_indexed(self.get_entries(package.subdir), package, self.reader.url)

    def is_yanked(self, package: PackageFile) -> bool:
        """Return whether the build of `package` is yanked, in either package format."""
        if (subdir := package.subdir) not in self._yanked_identities:
            self._yanked_identities[subdir] = get_yanked_identities(self.get_repodata(subdir))
        return parse_file_name(package.path.name) in self._yanked_identities[subdir]

    def reload(self, *, use_yank_log: bool | None = None) -> RepodataCache:
        """Return a cache that reads the channel again, and parses only what has changed."""
        use_yank_log = self._use_yank_log if use_yank_log is None else use_yank_log
        cache = RepodataCache(self.reader, use_yank_log=use_yank_log)
        cache._parse_cache = self._parse_cache
        return cache

    def has_changed(self) -> bool:
        """Return whether a file that this object has read is now different."""
        current = self.reload()
        return any(current.get_bytes(subdir) != data for subdir, data in self._data.items())


def parse_repodata(
    data: bytes | None, reader: ChannelReader, subdir: str, file_name: str = REPODATA_FILE
) -> Repodata:
    """Parse `data`, which is None for a missing file. The other arguments locate it in errors."""
    try:
        document = json.loads(data) if data is not None else {}
        is_valid = _has_valid_structure(document)
    except (ValueError, AttributeError, TypeError, RecursionError):
        is_valid = False
    if not is_valid:
        url = reader.get_url(f"{subdir}/{file_name}")
        raise InputError(f"{url} is not a valid conda index. Restore it, or reindex the channel.")
    return dict(document)


def serialize_repodata(repodata: Repodata) -> bytes:
    return json.dumps(repodata, separators=(",", ":")).encode()


def update_repodata(store: ChannelStore, subdir: str, modify: Callable[[Repodata], bool]) -> None:
    """Apply `modify`, which returns whether it changed its argument, in one conditional write."""

    def transform_file(old_data: bytes | None) -> bytes | None:
        data = _read_other_format(store, subdir) if old_data is None else old_data
        repodata = _create_empty_repodata(subdir) | parse_repodata(data, store, subdir)
        if lost_yanks := _read_lost_yanks(repodata, store, subdir):
            _restore_yanks(repodata, lost_yanks)
        if modify(repodata) or lost_yanks or old_data is None:
            return serialize_repodata(repodata)
        return None

    store.update(f"{subdir}/{REPODATA_FILE}", transform_file)


def ensure_repodata(store: ChannelStore, subdir: str) -> None:
    """Create the index if it is missing, and restore the yanks that another indexer dropped."""
    update_repodata(store, subdir, lambda repodata: False)


def delete_entries(store: ChannelStore, subdir: str, file_names: Sequence[str]) -> None:
    """Delete the entries of `file_names`. Unlike a yank, this allows the names to be reused."""

    def pop_entries(repodata: Repodata) -> bool:
        for file_name in file_names:
            pop_entry(repodata, file_name)
        return True

    update_repodata(store, subdir, pop_entries)


def read_yank_log(reader: ChannelReader, subdir: str) -> dict[str, Entry]:
    """Return the logged entry of each yanked package, by file name."""
    data = reader.read(f"{subdir}/{YANK_LOG_FILE}")
    return dict(parse_repodata(data, reader, subdir, YANK_LOG_FILE).get(YANK_TABLE_KEY, {}))


def get_entries(repodata: Repodata) -> dict[str, Entry]:
    """Return the entry of each available package, by file name."""
    entries = {**repodata.get(SECTIONS[0], {}), **repodata.get(SECTIONS[1], {})}
    for extension in _V3_SECTIONS:
        v3_entries = repodata.get("v3", {}).get(extension, {})
        entries |= {f"{stem}.{extension}": entry for stem, entry in v3_entries.items()}
    return entries


def pop_entry(repodata: Repodata, file_name: str) -> Entry | None:
    """Remove and return a file's entry. `put_entry` restores the result to the same section."""
    entry: Entry | None = repodata.get(get_section(file_name), {}).pop(file_name, None)
    stem, extension = split_extension(file_name)
    if (v3_entry := repodata.get("v3", {}).get(extension, {}).pop(stem, None)) is not None:
        return {**v3_entry, _FROM_V3_FLAG: True}
    return entry


def put_entry(repodata: Repodata, file_name: str, entry: Mapping[str, Any]) -> None:
    flags = _BLOCKED_FLAG, _FROM_V3_FLAG
    fields = {key: value for key, value in entry.items() if key not in flags}
    if entry.get(_FROM_V3_FLAG):
        stem, extension = split_extension(file_name)
        repodata.setdefault("v3", {}).setdefault(extension, {})[stem] = fields
    else:
        repodata.setdefault(get_section(file_name), {})[file_name] = fields


def add_entries(repodata: Repodata, entries: Mapping[str, Entry]) -> None:
    """Make `entries`, by file name, available. Each may be new or yanked."""
    repodata["removed"] = [name for name in repodata.get("removed", ()) if name not in entries]
    for file_name, entry in entries.items():
        repodata.get(YANK_TABLE_KEY, {}).pop(file_name, None)
        put_entry(repodata, file_name, entry)


def yank_entries(
    repodata: Repodata, file_names: Iterable[str], *, is_blocked: bool = False
) -> None:
    """Move the entries of `file_names` to the yank table.

    `is_blocked` means that a yanked dependency is the cause, so publishing a file again unyanks it.
    """
    yank_table, file_names = repodata.setdefault(YANK_TABLE_KEY, {}), sorted(file_names)
    for file_name in file_names:
        entry = pop_entry(repodata, file_name) or yank_table.get(file_name, {})
        yank_table[file_name] = {key: value for key, value in entry.items() if key != _BLOCKED_FLAG}
        if is_blocked:
            yank_table[file_name][_BLOCKED_FLAG] = True
    repodata["removed"] = list(dict.fromkeys([*repodata.get("removed", ()), *file_names]))


def drop_empty_yank_table(repodata: Repodata) -> bool:
    """Delete the yank table if it is empty, and return whether it was deleted."""
    if repodata.get(YANK_TABLE_KEY) != {}:
        return False
    del repodata[YANK_TABLE_KEY]
    return True


def is_blocked(entry: Mapping[str, Any]) -> bool:
    """Return whether `entry` was yanked only because it depended on a yanked build."""
    return bool(entry.get(_BLOCKED_FLAG))


def get_yanked_identities(repodata: Repodata) -> set[BuildIdentity]:
    """Return the yanked builds that stay yanked when they are published again."""
    yank_table = repodata.get(YANK_TABLE_KEY, {})
    return {
        parse_file_name(file_name)
        for file_name in repodata.get("removed", ())
        if not is_blocked(yank_table.get(file_name, {}))
    }


def is_indexed(entries: Mapping[str, Entry], package: PackageFile, channel_url: str) -> bool:
    """Return whether `entries` has `package`. Raises `FileConflictError` if the hash differs."""
    entry = entries.get(package.path.name)
    if entry is None:
        return False
    algorithm = "sha256" if entry.get("sha256") else "md5"  # old indexes have only md5
    if entry.get(algorithm) != package.entry[algorithm]:
        raise FileConflictError(package.key, channel_url)
    return True


def parse_file_name(file_name: str) -> BuildIdentity:
    """Return the name, version and build string in a conda package's file name or stem."""
    stem = file_name.removesuffix(".conda").removesuffix(".tar.bz2")
    name_and_version, _, build_string = stem.rpartition("-")
    name, _, version = name_and_version.rpartition("-")
    return name, version, build_string


def get_section(file_name: str) -> str:
    return "packages.conda" if file_name.endswith(".conda") else "packages"


def split_extension(file_name: str) -> tuple[str, str]:
    """Return the stem, and `conda` or `tar.bz2`."""
    extension = "conda" if file_name.endswith(".conda") else "tar.bz2"
    return file_name.removesuffix(f".{extension}"), extension


def _has_valid_structure(document: Repodata) -> bool:
    name_lists = [document.get(key, []) for key in ("removed", "remove", "revoke")]
    return (
        all(isinstance(entry, dict) for entry in get_entries(document).values())
        and all(isinstance(names, list) for names in name_lists)
        and all(isinstance(name, str) for names in name_lists for name in names)
        and all(isinstance(entry, dict) for entry in document.get(YANK_TABLE_KEY, {}).values())
    )


def _create_empty_repodata(subdir: str) -> Repodata:
    sections: Repodata = {section: {} for section in SECTIONS}
    return {"info": {"subdir": subdir}, **sections, "removed": [], "repodata_version": 1}


def _read_other_format(reader: ChannelReader, subdir: str) -> bytes | None:
    """Return the index of a subdir that has no `repodata.json`, as JSON.

    Treating such a subdir as empty would drop its builds.
    """
    from toolkit.channel.index import shards  # slow to import, and rarely needed

    if repodata := shards.read_as_repodata(reader, subdir):
        return serialize_repodata(_create_empty_repodata(subdir) | repodata)
    key = f"{subdir}/{REPODATA_FILE}"
    for suffix in ".zst", ".bz2":
        if reader.read(key + suffix) is not None:
            # Another writer may have created both files since the caller's read.
            if (data := reader.read(key)) is not None:
                return data
            raise InputError(
                f"{reader.get_url(key)} is missing. Decompress {REPODATA_FILE}{suffix} to "
                "restore it."
            )
    return None


def _read_lost_yanks(repodata: Repodata, reader: ChannelReader, subdir: str) -> dict[str, Entry]:
    """Return the yank log if `repodata` has no yank table, which means another indexer wrote it.

    The toolkit preserves the table, even an empty one, for as long as the log has an entry.
    """
    return {} if YANK_TABLE_KEY in repodata else read_yank_log(reader, subdir)


def _restore_yanks(repodata: Repodata, yank_log: Mapping[str, Entry]) -> None:
    identities, entries = set(map(parse_file_name, yank_log)), get_entries(repodata)
    reindexed_names = (name for name in entries if parse_file_name(name) in identities)
    yank_entries(repodata, {*yank_log, *reindexed_names})
    for file_name, logged_entry in yank_log.items():
        entry = entries.get(file_name, logged_entry)
        if entry.get("sha256") == logged_entry.get("sha256"):
            repodata[YANK_TABLE_KEY][file_name] = logged_entry  # only this one has the patches
