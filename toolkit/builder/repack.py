"""Repack a builder's package, so that its bytes depend only on its contents and one timestamp.

The builders record the current time, and the host's paths and settings. None of that may ship.
"""

import io
import json
import re
import tarfile
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path

import zstandard

from toolkit.conda.public_channel import CONDA_FORGE
from toolkit.model.build_spec import BUILD_METADATA_DIRECTORY

# rattler-build writes it. It consists mostly of paths and URLs, and the SBOM has its package list.
_RENDERED_RECIPE_PATH = "info/recipe/rendered_recipe.yaml"
_RENDERED_META_PATH = "info/recipe/meta.yaml"  # conda-build writes it
_ZSTD_LEVEL = 9  # level 19, the builders' default, takes longer than the rest of a cached build
_MIN_ZIP_TIMESTAMP = 315_619_200  # 1980
_HOST_SPECIFIC_KEYS = ("env_vars", "root_pkgs", "conda_private")
_TarMembers = dict[str, tuple[tarfile.TarInfo, bytes]]


def repack_package(path: Path, timestamp: int, placeholders: Mapping[Path, str]) -> None:
    """Rewrite the package at `path` in place, with `timestamp` in seconds.

    In the metadata, each directory in `placeholders` is replaced with its value.
    """
    info_name, payload_name = (f"{part}-{path.stem}.tar.zst" for part in ("info", "pkg"))
    with zipfile.ZipFile(path) as archive:
        info_members = _read_tar_zst(archive, info_name)
        payload_members = _read_tar_zst(archive, payload_name)
    _normalize_metadata(info_members, timestamp, placeholders)
    contents = {
        "metadata.json": b'{"conda_pkg_format_version":2}',
        payload_name: _create_tar_zst(payload_members, timestamp),
        info_name: _create_tar_zst(info_members, timestamp),
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            entry = zipfile.ZipInfo(name, time.gmtime(max(timestamp, _MIN_ZIP_TIMESTAMP))[:6])
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content)


def _normalize_metadata(
    members: _TarMembers, timestamp: int, placeholders: Mapping[Path, str]
) -> None:
    about, index = (json.loads(members[f"info/{name}.json"][1]) for name in ("about", "index"))
    about = {key: value for key, value in about.items() if key not in _HOST_SPECIFIC_KEYS}
    about["channels"] = [CONDA_FORGE]
    if _RENDERED_RECIPE_PATH in members:
        rendered_recipe = members.pop(_RENDERED_RECIPE_PATH)[1].decode()
        versions = re.findall(r"^  rattler-build: '?([\w.]+)", rendered_recipe, re.M)
        about["rattler_build_version"] = versions[-1]
    index["timestamp"] = timestamp * 1000
    for key in index.keys() & {"depends", "constrains"}:  # rattler-build's order is not stable
        index[key].sort()
    texts = {
        "info/about.json": json.dumps(about, indent=2, sort_keys=True, ensure_ascii=False),
        "info/index.json": json.dumps(index, indent=2, sort_keys=True),
    }
    if _RENDERED_META_PATH in members:  # it starts with a comment that contains the date
        rendered_meta = members[_RENDERED_META_PATH][1].decode()
        texts[_RENDERED_META_PATH] = re.sub(r"\A(#.*\n|\n)+", "", rendered_meta)
    for name, text in texts.items():
        for directory, placeholder in placeholders.items():
            text = text.replace(f"{directory}/", f"{placeholder}/")
        members[name] = members[name][0], text.encode()


def _read_tar_zst(archive: zipfile.ZipFile, name: str) -> _TarMembers:
    members: _TarMembers = {}
    with (
        zstandard.ZstdDecompressor().stream_reader(archive.open(name)) as stream,
        tarfile.open(fileobj=stream, mode="r|") as tar,
    ):
        for entry in tar:
            file = tar.extractfile(entry) if entry.isreg() else None
            members[entry.name] = entry, file.read() if file else b""
    return members


def _create_tar_zst(members: _TarMembers, timestamp: int) -> bytes:
    def get_sort_key(name: str) -> tuple[bool, bool, str]:
        # The build metadata comes first, so that reading it does not decompress the library.
        return BUILD_METADATA_DIRECTORY not in name, members[name][0].islnk(), name

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for name in sorted(members, key=get_sort_key):
            original_entry, content = members[name]
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = original_entry.type, original_entry.linkname
            entry.size, entry.mtime = len(content), timestamp
            entry.mode = 0o755 if original_entry.mode & 0o100 else 0o644
            tar.addfile(entry, io.BytesIO(content))
    # zstd's output does not depend on the number of threads.
    return zstandard.ZstdCompressor(_ZSTD_LEVEL, threads=-1).compress(buffer.getbuffer())
