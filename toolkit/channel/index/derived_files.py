"""Update the files that other indexers derive from `repodata.json`, which clients may prefer to it.

Only existing files are updated. None is created, so that the write of `repodata.json` remains the
only commit point. Each file is computed from a read of the index that follows the read of the
file's own version, so the slower of two writers cannot restore an older state.
"""

import bz2
import contextlib
import functools
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import zstandard

from toolkit.artifacts import CondaPackage, CorruptArtifactError
from toolkit.artifacts.repodata_shards import SHARD_INDEX_FILE
from toolkit.channel.index import shards, summaries
from toolkit.channel.index.builds import Build
from toolkit.channel.index.channel_index import ChannelIndex
from toolkit.channel.index.download import open_package
from toolkit.channel.index.patches import read_patch_instructions
from toolkit.channel.index.repodata import (
    REPODATA_FILE,
    YANK_TABLE_KEY,
    Entry,
    Repodata,
    RepodataCache,
    drop_empty_yank_table,
    get_entries,
    parse_file_name,
    pop_entry,
    put_entry,
    serialize_repodata,
    update_repodata,
)
from toolkit.channel.index.yank_log import sync_yank_log
from toolkit.channel.local_files import read_package_file
from toolkit.channel.storage.base import ChannelStore
from toolkit.core.errors import InputError
from toolkit.network.request_errors import NotFoundError

_CHANNELDATA_FILE = "channeldata.json"
_RUN_EXPORTS_FILE = "run_exports.json"
_Transform = Callable[[bytes], bytes]
_EntryGetter = Callable[[Build], Entry | None]


class _Codec(NamedTuple):
    decompress: _Transform
    compress: _Transform


class _PackageMetadata(NamedTuple):
    entry: Entry | None  # without patches
    run_exports: Entry | None


def _decompress_bz2(data: bytes) -> bytes:
    try:
        return bz2.decompress(data)
    except OSError as error:  # bz2 raises it for corrupt data
        raise ValueError(error) from None


_CODECS_BY_SUFFIX = {
    "": _Codec(bytes, bytes),
    ".zst": _Codec(shards.decompress_zstd, zstandard.compress),
    ".bz2": _Codec(_decompress_bz2, bz2.compress),
}


class DerivedFileUpdater:
    """Updates the derived files after `repodata.json` has been written.

    `local_paths` maps the keys of packages to local copies, which avoids downloading them.
    `repodata_cache` is any earlier read of `store`, whose parsed documents are reused.
    """

    def __init__(
        self,
        store: ChannelStore,
        local_paths: Mapping[str, Path] | None = None,
        repodata_cache: RepodataCache | None = None,
    ) -> None:
        self._store = store
        self._local_paths = local_paths or {}
        self._latest_read = (repodata_cache or RepodataCache(store)).reload(use_yank_log=False)
        self._metadata_by_key: dict[str, _PackageMetadata] = {}
        self._run_exports_by_subdir: dict[str, dict[str, Entry]] = {}
        self._changed_keys: set[str] = set()

    def update_subdir(
        self, subdir: str, changed_names: Collection[str] = (), unyanked_names: Collection[str] = ()
    ) -> None:
        """`changed_names` are the files that were added, yanked, unyanked or deleted."""
        self._changed_keys.update(f"{subdir}/{name}" for name in changed_names)
        read_repodata = functools.partial(self._read_repodata, subdir)
        while True:
            yank_table = read_repodata().get(YANK_TABLE_KEY)
            initial_data = self._latest_read.get_bytes(subdir)
            if yank_table is not None or unyanked_names:
                sync_yank_log(self._store, subdir, read_repodata, unyanked_names)
            if yank_table == {}:
                update_repodata(self._store, subdir, drop_empty_yank_table)
            affected_names = {*changed_names, *(yank_table or ())}
            for file_name, transform in self._iter_transforms(subdir, affected_names):
                self._update_existing_file(f"{subdir}/{file_name}", transform)
            # A writer that reverted the index in the meantime may have found nothing to update.
            if self._store.read(f"{subdir}/{REPODATA_FILE}") in (initial_data, None):
                return
            unyanked_names = {*unyanked_names, *(yank_table or ())}

    def update_channeldata(self) -> None:
        """Call this after `update_subdir`, because the file summarizes all subdirs."""

        def update_summaries(old_data: bytes) -> bytes:
            builds = ChannelIndex(self._store, self._latest_read.reload()).builds
            return summaries.update_channeldata(
                old_data, builds, self._changed_keys, self._get_run_exports
            )

        self._update_existing_file(_CHANNELDATA_FILE, update_summaries)

    def validate_subdir(self, subdir: str) -> None:
        """Raise the error that `update_subdir` would raise for a corrupt file. Write nothing."""
        read_patch_instructions(self._store, subdir)
        for file_name, transform in self._iter_transforms(subdir, ()):
            key = f"{subdir}/{file_name}"
            if (data := self._store.read(key)) is not None:
                with self._translate_decode_errors(key):
                    transform(data)

    def _iter_transforms(
        self, subdir: str, changed_names: Collection[str]
    ) -> Iterator[tuple[str, _Transform]]:
        """Yield each derived file's name, with a function from its old content to the new one."""

        def copy_repodata(old_data: bytes) -> bytes:
            self._read_repodata(subdir)
            return self._latest_read.get_bytes(subdir) or b"{}"

        def get_unpatched_entry(build: Build) -> Entry | None:
            return self._read_metadata(build).entry

        def get_run_exports_entry(build: Build) -> Entry | None:
            run_exports = self._read_metadata(build).run_exports
            return None if run_exports is None else {"run_exports": run_exports}

        update_json = functools.partial(self._update_json, subdir)
        json_transforms: dict[str, _Transform] = {
            REPODATA_FILE: copy_repodata,
            f"current_{REPODATA_FILE}": copy_repodata,  # any superset of the latest builds is valid
            "repodata_from_packages.json": functools.partial(update_json, get_unpatched_entry),
            _RUN_EXPORTS_FILE: functools.partial(update_json, get_run_exports_entry),
        }
        update_shards = functools.partial(self._update_shards, subdir, changed_names)
        yield SHARD_INDEX_FILE, functools.partial(update_shards, None)
        for name, transform in json_transforms.items():
            for suffix, codec in _CODECS_BY_SUFFIX.items():
                if name + suffix != REPODATA_FILE:
                    yield name + suffix, functools.partial(_transform_compressed, codec, transform)
        update_unpatched_shards = functools.partial(update_shards, get_unpatched_entry)
        yield shards.UNPATCHED_SHARD_INDEX_FILE, update_unpatched_shards
        yield "repodata.jlap", lambda data: summaries.update_jlap(data, copy_repodata(data))

    def _update_json(self, subdir: str, get_entry: _EntryGetter, old_data: bytes) -> bytes:
        repodata, document = self._read_repodata(subdir), json.loads(old_data)
        excluded_names = {*repodata.get(YANK_TABLE_KEY, ())}
        excluded_names |= self._find_deleted_names(subdir, repodata)
        entries = get_entries(repodata)
        is_modified = _sync_entries(document, subdir, entries, excluded_names, get_entry)
        if "repodata_version" in document:
            document.setdefault("removed", [])
        return serialize_repodata(document) if is_modified else old_data

    def _update_shards(
        self,
        subdir: str,
        changed_names: Collection[str],
        get_entry: _EntryGetter | None,
        old_data: bytes,
    ) -> bytes:
        """`get_entry` is None for the patched shards, which have the entries of the index."""
        repodata = self._read_repodata(subdir)
        package_names = sorted({parse_file_name(name)[0] for name in changed_names})
        entries_by_package: dict[str, dict[str, Entry]] = {name: {} for name in package_names}
        for file_name, entry in get_entries(repodata).items():
            entries_by_package.get(parse_file_name(file_name)[0], {})[file_name] = entry
        removed_by_package: dict[str, list[str]] = {name: [] for name in package_names}
        for file_name in repodata.get("removed", ()):
            removed_by_package.get(parse_file_name(file_name)[0], []).append(file_name)
        excluded_names = {*repodata.get(YANK_TABLE_KEY if get_entry else "removed", ())}
        excluded_names |= self._find_deleted_names(subdir, repodata)

        def modify_shard(package_name: str, shard: Repodata) -> bool:
            entries = entries_by_package[package_name]
            is_modified = _sync_entries(
                shard, subdir, entries, excluded_names, get_entry or (lambda build: build.entry)
            )
            if not get_entry:
                shard["removed"] = removed_by_package[package_name]
            return is_modified

        return shards.update_shards(self._store, subdir, package_names, old_data, modify_shard)

    def _find_deleted_names(self, subdir: str, repodata: Repodata) -> set[str]:
        """Return the changed files of `subdir` that are neither available nor yanked."""
        prefix = f"{subdir}/"
        names = {key.removeprefix(prefix) for key in self._changed_keys if key.startswith(prefix)}
        return names.difference(get_entries(repodata), repodata.get("removed", ()))

    def _read_repodata(self, subdir: str) -> Repodata:
        self._latest_read = self._latest_read.reload()
        return self._latest_read.get_repodata(subdir)

    def _get_run_exports(self, build: Build) -> Entry | None:
        """Prefer `run_exports.json`, which is already up to date, to opening the package."""
        if build.subdir not in self._run_exports_by_subdir:
            data = self._store.read(f"{build.subdir}/{_RUN_EXPORTS_FILE}")
            self._run_exports_by_subdir[build.subdir] = get_entries(json.loads(data or b"{}"))
        if entry := self._run_exports_by_subdir[build.subdir].get(build.file_name):
            return dict(entry["run_exports"])
        return self._read_metadata(build).run_exports

    def _read_metadata(self, build: Build) -> _PackageMetadata:
        """Both fields are None for a missing or corrupt package, which indexers also skip."""
        if build.key not in self._metadata_by_key:
            metadata = _PackageMetadata(None, None)
            with (
                contextlib.suppress(NotFoundError, CorruptArtifactError),
                contextlib.ExitStack() as stack,
            ):
                if path := self._local_paths.get(build.key):
                    package = CondaPackage(path)
                else:
                    package = stack.enter_context(open_package(self._store, build))
                run_exports = package.read_info_json(_RUN_EXPORTS_FILE)
                metadata = _PackageMetadata(read_package_file(package).entry, run_exports)
            self._metadata_by_key[build.key] = metadata
        return self._metadata_by_key[build.key]

    def _update_existing_file(self, key: str, transform: _Transform) -> None:
        with self._translate_decode_errors(key):
            self._store.update(key, lambda data: None if data is None else transform(data))

    @contextlib.contextmanager
    def _translate_decode_errors(self, key: str) -> Iterator[None]:
        try:
            yield
        except shards.DECODE_ERRORS as error:
            url = self._store.get_url(key)
            raise InputError(f"{url} is corrupt ({error}). Delete it, and try again.") from None


def update_derived_files(store: ChannelStore, subdir: str, changed_names: Sequence[str]) -> None:
    """Update every derived file after the entries of `changed_names` in `subdir` have changed."""
    updater = DerivedFileUpdater(store)
    updater.update_subdir(subdir, changed_names)
    updater.update_channeldata()


def _transform_compressed(codec: _Codec, transform: _Transform, old_data: bytes) -> bytes:
    old_content = codec.decompress(old_data)
    new_content = transform(old_content)
    return old_data if new_content == old_content else codec.compress(new_content)


def _sync_entries(
    document: Repodata,
    subdir: str,
    available_entries: Mapping[str, Entry],
    excluded_names: Collection[str],
    get_entry: _EntryGetter,
) -> bool:
    """Remove `excluded_names` from `document`, and add the available files that it is missing.

    Return whether `document` was modified.
    """
    old_entries = get_entries(document)
    stale_names = [name for name in old_entries if name in excluded_names]
    for file_name in stale_names:
        pop_entry(document, file_name)
    is_modified = bool(stale_names)
    for file_name, entry in available_entries.items():
        sha256 = entry.get("sha256")
        if file_name in old_entries and old_entries[file_name].get("sha256", sha256) == sha256:
            continue
        if new_entry := get_entry(Build(subdir, file_name, entry)):
            pop_entry(document, file_name)
            put_entry(document, file_name, new_entry)
            is_modified = True
    return is_modified
