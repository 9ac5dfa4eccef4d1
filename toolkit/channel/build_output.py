"""Add built packages to the output directory of `toolkit build`, with the code of `publish`."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from toolkit.artifacts import CondaPackage
from toolkit.artifacts.discovery import scan_directory
from toolkit.channel.index.derived_files import DerivedFileUpdater, update_derived_files
from toolkit.channel.index.repodata import (
    NOARCH,
    REPODATA_FILE,
    Entry,
    FileConflictError,
    RepodataCache,
    delete_entries,
    ensure_repodata,
    read_yank_log,
)
from toolkit.channel.local_files import PackageFile, read_package_file
from toolkit.channel.publish.plan import PublishAction, PublishStep, create_plan
from toolkit.channel.publish.store_target import StoreTarget
from toolkit.channel.signatures import SIGNATURE_SUFFIXES
from toolkit.channel.storage.base import SUBDIR_PATTERN
from toolkit.channel.storage.build_manifest import BuildManifest
from toolkit.channel.storage.directory import DirectoryStore
from toolkit.core import progress
from toolkit.core.context import Context
from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.filesystem import compute_sha256
from toolkit.model.platforms import PLATFORMS


def validate_output_directory(directory: Path) -> None:
    """Before a long build, raise `InputError` if packages could not be added to `directory`.

    Missing, corrupt and unindexed packages are only logged. Nothing is written.
    """
    store = DirectoryStore(directory.resolve())
    subdirs = _list_subdirs(store)
    nearest_existing = next(filter(Path.exists, (store.root, *store.root.parents)))
    for path in nearest_existing, *(store.root / subdir for subdir in subdirs):
        if not path.is_dir():
            raise InputError(f"{path} is a file, expected a directory for the built packages.")
        if not os.access(path, os.W_OK | os.X_OK):
            raise InputError(f"{path} is read-only. Pass a writable directory to -o.")
    cache = RepodataCache(store)
    for subdir in subdirs:
        read_yank_log(store, subdir)  # raises if the log is corrupt
        DerivedFileUpdater(store, repodata_cache=cache).validate_subdir(subdir)
        for file_name, entry in cache.get_entries(subdir).items():
            _log_entry_mismatch(store.root / subdir / file_name, entry)
    for path in _iter_unindexed_paths(store):
        try:
            _read_validated_package(path)
        except InputError as error:
            progress.log_notice(f"{str(error).rstrip('.')}. It is excluded from the index.")
        else:
            progress.log_notice(f"{path} is not in the index, and will be added.")


def add_to_output_directory(
    context: Context, directory: Path, paths_by_name: Mapping[str, Path]
) -> list[PublishStep]:
    """Copy conda packages to `directory` under the given file names, and index them.

    Return a step for each. Concurrent calls from other processes and threads are safe. An existing
    file with different content is replaced only if `toolkit build` wrote it, and `directory` has
    never been a target of `publish`.
    """
    store = DirectoryStore(directory.resolve())
    manifest = BuildManifest(store)
    with tempfile.TemporaryDirectory() as link_directory:
        packages = [
            _read_through_link(path, Path(link_directory, file_name))
            for file_name, path in paths_by_name.items()
        ]
        manifest.create()
        with store.lock():
            _index_manual_changes(context, store, manifest)
            steps = _plan_and_remove_old_builds(context, store, manifest, packages)
            written_files = [step.file for step in steps if step.action.writes_file]
            manifest.add({file.key: file.sha256 for file in written_files})
            target = StoreTarget(context, store)
            for step in steps:
                target.write_file(step)
            _write_indexes(target, steps)
            ensure_repodata(store, NOARCH)
    return [
        PublishStep(replace(step.file, path=store.root / step.file.key), step.action)
        for step in steps
    ]


def _read_through_link(path: Path, link_path: Path) -> PackageFile:
    """The readers detect a package's format by its name, which a cached file does not have."""
    link_path.symlink_to(path.resolve(strict=True))
    return read_package_file(CondaPackage(link_path))


def _index_manual_changes(context: Context, store: DirectoryStore, manifest: BuildManifest) -> None:
    """Unindex the built packages that the user deleted, and index those that the user added."""
    for subdir in _list_subdirs(store):
        deleted_names = [
            file_name
            for file_name, entry in RepodataCache(store).get_entries(subdir).items()
            if manifest.contains(f"{subdir}/{file_name}", entry.get("sha256"))
            and not (store.root / subdir / file_name).exists()
        ]
        _remove_from_indexes(store, subdir, deleted_names)
    added_packages = filter(None, map(_try_read_package, _iter_unindexed_paths(store)))
    steps = [PublishStep(package, PublishAction.INDEX) for package in added_packages]
    _write_indexes(StoreTarget(context, store), steps)


def _write_indexes(target: StoreTarget, steps: Sequence[PublishStep]) -> None:
    """A dependency on a yanked build is only logged, so that a long build does not fail."""
    for cause in target.write_indexes(steps, persist_patches=False):
        progress.log_notice(f"{cause}, which is yanked from {target.url}, so it is yanked too.")


def _plan_and_remove_old_builds(
    context: Context,
    store: DirectoryStore,
    manifest: BuildManifest,
    packages: Sequence[PackageFile],
) -> list[PublishStep]:
    """Return a step for each package. No old file is removed unless every package can be added."""
    target = StoreTarget(context, store)
    cache = target.repodata_cache
    steps_by_key, rebuilt_packages = {}, []
    for package in packages:
        try:
            (steps_by_key[package.key],) = create_plan(target, [package])
        except FileConflictError:
            entry = cache.get_entries(package.subdir).get(package.path.name)
            if not _is_replaceable(store, manifest, package.key, entry):
                raise ToolkitError(
                    f"cannot replace {package.key} in {store.root} with different content: the "
                    "directory has been a target of `toolkit publish`, or `toolkit build` did not "
                    "write that file. Raise --build-number, or pass another directory to -o."
                ) from None
            rebuilt_packages.append(package)
    for package in filter(cache.is_yanked, packages):
        progress.log_notice(f"{package.key} is yanked from {store.root}, and stays yanked.")
    for package in rebuilt_packages:
        entry = cache.get_entries(package.subdir).get(package.path.name)
        patch = _compute_patch(store.root / package.key, entry)
        _remove_from_indexes(store, package.subdir, [package.path.name])
        for suffix in "", *SIGNATURE_SUFFIXES:  # the old signatures do not match the new file
            (store.root / (package.key + suffix)).unlink(missing_ok=True)
        steps_by_key[package.key] = PublishStep(replace(package, patch=patch), PublishAction.UPLOAD)
    return [steps_by_key[package.key] for package in packages]


def _is_replaceable(
    store: DirectoryStore, manifest: BuildManifest, key: str, entry: Entry | None
) -> bool:
    """Return whether `toolkit build` wrote the indexed package, or without `entry` the stored one.

    The stored file may be corrupt, but must not be a valid package from another source.
    """
    is_stored_file_built = manifest.contains(key, store.compute_sha256(key))
    if not entry:
        return is_stored_file_built
    is_third_party = not is_stored_file_built and _try_read_package(store.root / key)
    return manifest.contains(key, entry.get("sha256")) and not is_third_party


def _compute_patch(path: Path, entry: Entry | None) -> dict[str, object]:
    """Return the fields in which `entry` differs from its package. None marks a deleted field."""
    if not (entry and (package := _try_read_package(path))):
        return {}
    keys = (package.entry.keys() | entry.keys()) - {"sha256", "md5", "size"}
    return {key: entry.get(key) for key in keys if entry.get(key) != package.entry.get(key)}


def _remove_from_indexes(store: DirectoryStore, subdir: str, file_names: Sequence[str]) -> None:
    if file_names:
        delete_entries(store, subdir, file_names)
        update_derived_files(store, subdir, file_names)


def _list_subdirs(store: DirectoryStore) -> list[str]:
    """Unlike `store.list_subdirs`, omit an unknown name unless it has an index."""
    return sorted(
        path.name
        for path in store.root.glob("*")
        if path.name in (*PLATFORMS, NOARCH)
        or (SUBDIR_PATTERN.fullmatch(path.name) and (path / REPODATA_FILE).exists())
    )


def _log_entry_mismatch(path: Path, entry: Entry) -> None:
    """A channel may be large, so only a file that is newer than its index is hashed."""
    if not path.is_file():
        progress.log_notice(f"{path} is in the index, but does not exist.")
        return
    is_newer = path.stat().st_mtime > path.with_name(REPODATA_FILE).stat().st_mtime
    has_wrong_size = entry.get("size") not in (None, path.stat().st_size)
    if has_wrong_size or (is_newer and entry.get("sha256") not in (None, compute_sha256(path))):
        progress.log_notice(f"{path} is corrupt: its size or hash differs from the index.")


def _iter_unindexed_paths(store: DirectoryStore) -> Iterator[Path]:
    """Yield each conda package that its subdir's index neither lists nor has removed."""
    cache = RepodataCache(store)
    for subdir in _list_subdirs(store):
        known_names = {*cache.get_entries(subdir), *cache.list_removed_files(subdir)}
        for path in scan_directory(store.root / subdir).archives:
            if (
                path.parent.name == subdir
                and path.suffix != ".whl"
                and path.name not in known_names
            ):
                yield path


def _read_validated_package(path: Path) -> PackageFile:
    """Raise `InputError` if the package is corrupt, or in the wrong subdir."""
    archive = CondaPackage(path)
    package = read_package_file(archive)
    if package.subdir != path.parent.name:
        raise InputError(f"{path} is in {path.parent.name}/, expected {package.subdir}/.")
    for _ in archive.iter_members():  # only decompression reveals corruption
        pass
    return package


def _try_read_package(path: Path) -> PackageFile | None:
    """Return None if the package is missing or invalid."""
    try:
        return _read_validated_package(path) if path.is_file() else None
    except InputError:
        return None
