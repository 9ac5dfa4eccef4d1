"""`toolkit headers`: create an include root for a package that bundles oneDNN without headers."""

import re
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from toolkit.artifacts import CondaPackage
from toolkit.artifacts.archive import is_unsafe_path
from toolkit.artifacts.source import get_source_directory
from toolkit.channel.storage.base import ChannelReader
from toolkit.conda.environments import list_public_records
from toolkit.conda.package_download import PackageStreamer, download_package, stream_public_package
from toolkit.conda.records import RepoDataRecord, Version
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.results import Result
from toolkit.install.private_channel import PrivateChannel
from toolkit.install.source_headers import read_source_headers
from toolkit.model.platforms import LINUX_64
from toolkit.model.release import get_upstream_release, load_known_releases
from toolkit.model.release_series import get_abi_group
from toolkit.model.variant import ONEDNN_PACKAGE

_MKLDNN_ROOT = "mkldnn"
_NESTED_INCLUDE_ROOTS = (_MKLDNN_ROOT, "onednn")  # under `include/` in the toolkit's packages
_BUILD_HINT = "with toolkit build, and pass its output directory as --channel"


@dataclass(frozen=True)
class HeadersResult(Result):
    output: Path
    version: str  # of the headers
    package: str  # the file name of the conda package or source archive that they come from
    files: int


def copy_headers(
    context: Context, version: str, output_directory: Path, private_reader: ChannelReader | None
) -> HeadersResult:
    """Fill `output_directory` with headers that have the struct layout of oneDNN `version`.

    They come from the private channel, or else from conda-forge, or else from upstream's source.
    """
    version = str(version).strip().lower().removeprefix("v")
    if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,4}){1,2}", version):
        raise InputError(f"{version!r} is not a oneDNN release, expected a version such as 1.3.0.")
    if not (abi_group := get_abi_group(version)):
        raise InputError(
            f"no package has headers with the layout of oneDNN {version}. Copy include/ from "
            "that release, after `cmake --install`."
        )
    if output_directory.exists() and (
        not output_directory.is_dir() or any(output_directory.iterdir())
    ):
        raise InputError(
            f"{output_directory} already exists, expected a new or empty directory. Remove it, or "
            "pass another --output."
        )
    if private_reader:
        channel = PrivateChannel(private_reader, LINUX_64)
        if record := _find_nearest_record(channel.list_records(ONEDNN_PACKAGE), version):
            return _copy_from_package(record, channel.stream_package, output_directory)
    public_records = list_public_records(context, [ONEDNN_PACKAGE], LINUX_64)
    if record := _find_nearest_record(public_records, version):
        return _copy_from_package(record, partial(stream_public_package, context), output_directory)
    releases = [release for release in load_known_releases() if get_abi_group(release) == abi_group]
    if not releases:
        raise InputError(
            f"found no package of oneDNN {abi_group}, and no other release has the layout of "
            f"{version}. Build one {_BUILD_HINT}."
        )
    later_releases = (release for release in releases if Version(release) >= Version(version))
    return _copy_from_source(context, next(later_releases, releases[-1]), output_directory)


def _find_nearest_record(records: list[RepoDataRecord], version: str) -> RepoDataRecord | None:
    """Return the preferred build of `version`, or else of the next release with the same layout."""

    def get_sort_key(record: RepoDataRecord) -> tuple[object, ...]:
        is_older = record.version < Version(version)
        return is_older, record.version, len(record.track_features), -record.build_number

    abi_group = get_abi_group(version)
    candidates = [record for record in records if get_abi_group(str(record.version)) == abi_group]
    return min(candidates, key=get_sort_key, default=None)


def _copy_from_package(
    record: RepoDataRecord, stream_package: PackageStreamer, output_directory: Path
) -> HeadersResult:
    with tempfile.TemporaryDirectory() as temp_directory:
        archive_path = Path(temp_directory, Path(record.file_name).name)
        download_package(record, stream_package, archive_path)
        headers = _read_package_headers(CondaPackage(archive_path))
    return _write_headers(headers, output_directory, str(record.version), record.file_name)


def _copy_from_source(context: Context, version: str, output_directory: Path) -> HeadersResult:
    release = get_upstream_release(version)
    headers = read_source_headers(get_source_directory(context, release), version)
    archive_name = unquote(release.archive_url.rpartition("/")[2])
    return _write_headers(headers, output_directory, version, archive_name)


def _read_package_headers(package: CondaPackage) -> dict[str, bytes]:
    """Map each header's path to its content, with the package's include roots merged into one."""
    headers = {}
    for member in package.iter_members():
        root, *parts = PurePosixPath(member.path).parts
        is_header = root == "include" and parts and member.link_target is None
        if is_header and not is_unsafe_path(member.path):
            relative_parts = parts[1:] if parts[0] in _NESTED_INCLUDE_ROOTS else parts
            headers["/".join(relative_parts)] = member.read()
    if not headers:
        raise InputError(f"{package.path.name} contains no headers under include/.")
    return headers


def _write_headers(
    headers: dict[str, bytes], output_directory: Path, version: str, archive_name: str
) -> HeadersResult:
    if output_directory.name == _MKLDNN_ROOT and "mkldnn.hpp" not in headers:
        raise InputError(
            f"{archive_name} has no mkldnn.hpp. Build a package that has it {_BUILD_HINT}."
        )
    parent = output_directory.parent
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=".toolkit-") as temp_directory:
        root = Path(temp_directory, "root")
        for path, content in headers.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content)
        root.replace(output_directory)
    return HeadersResult(output_directory, version, archive_name, len(headers))
