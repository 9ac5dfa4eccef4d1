"""Copy conda-forge's builds of the OpenMP mutex into a channel that has any build of the mutex.

Under strict priority, a channel with any build of a name hides the builds of every other channel.
With only the managed mutex, `libgcc` would pull in Intel's runtime, and `mkl` would be
uninstallable.
"""

import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from toolkit.artifacts import CondaPackage
from toolkit.channel.index.repodata import RepodataCache, parse_file_name
from toolkit.channel.local_files import LocalFile, PackageFile, read_package_file
from toolkit.core import progress
from toolkit.core.context import Context
from toolkit.core.errors import NetworkError
from toolkit.model.runtimes import MUTEX_PACKAGE


def download_conda_forge_mutexes(
    context: Context, platform: str, known_names: Collection[str] = ()
) -> dict[str, Path]:
    """Return the cached path of each of conda-forge's mutex builds, by file name.

    The builds of the files `known_names` are omitted in both package formats.
    """
    from toolkit.conda.environments import list_public_records
    from toolkit.conda.public_channel import get_public_channel

    known_builds = set(map(parse_file_name, known_names))
    records = list_public_records(
        context, [MUTEX_PACKAGE], platform, reuse_recent=bool(known_names)
    )
    return {
        record.file_name: get_public_channel(context).download_file(
            record.url, record.sha256.hex() if record.sha256 else None
        )
        for record in records
        if parse_file_name(record.file_name) not in known_builds
    }


def download_missing_mutexes(
    context: Context, files: Sequence[LocalFile], target_repodata: RepodataCache, directory: Path
) -> list[PackageFile]:
    """Download to `directory` the mutex builds that neither `files` nor the target has.

    Only the subdirs of `files` that have a mutex build, or are about to get one, are considered.
    """
    packages = [file for file in files if isinstance(file, PackageFile)]
    mutexes = [package for package in packages if package.name == MUTEX_PACKAGE]
    downloaded_packages = []
    for subdir in dict.fromkeys(package.subdir for package in packages):
        known_names = [mutex.path.name for mutex in mutexes if mutex.subdir == subdir]
        entries = target_repodata.get_entries(subdir)
        known_names += [name for name in entries if name.startswith(f"{MUTEX_PACKAGE}-")]
        if not known_names:
            continue
        known_names += target_repodata.list_removed_files(subdir)
        try:
            cached_paths = download_conda_forge_mutexes(context, subdir, known_names)
        except NetworkError as error:  # the publish does not make the copies more outdated
            progress.log_notice(
                f"the copies of conda-forge's {MUTEX_PACKAGE} were not refreshed: {error}"
            )
            continue
        (directory / subdir).mkdir(parents=True, exist_ok=True)
        for file_name, cached_path in cached_paths.items():
            path = shutil.copyfile(cached_path, directory / subdir / file_name)
            downloaded_packages.append(read_package_file(CondaPackage(path)))
    return downloaded_packages
