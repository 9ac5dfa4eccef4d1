"""Detect a change to `conda-meta`. conda takes no lock, so it can change it at any time."""

import contextlib
import os
import time
from collections.abc import Mapping
from pathlib import Path

from toolkit.conda.prefix_layout import METADATA_DIRECTORY
from toolkit.core.errors import InputError
from toolkit.core.filesystem import compute_sha256
from toolkit.core.formatting import format_truncated_list

MetadataHashes = Mapping[str, str]  # sha256 by path, relative to the prefix

_STATE_FILES = ("history", "pinned", "frozen", "pixi")
_CONDA_TEMP_SUFFIX = ".c~"
_MAX_CONDA_TRANSACTION_SECONDS = 3600


def hash_metadata(prefix: Path) -> dict[str, str]:
    """Hash the package records, the history, the pins and the markers that forbid a change."""
    hashes = {}
    for file in (prefix / METADATA_DIRECTORY).glob("*"):
        if file.suffix == ".json" or file.name in _STATE_FILES:
            with contextlib.suppress(FileNotFoundError):
                hashes[f"{METADATA_DIRECTORY}/{file.name}"] = compute_sha256(file)
    return hashes


def find_changed_paths(expected: MetadataHashes, actual: MetadataHashes) -> set[str]:
    return {path for path, _ in expected.items() ^ actual.items()}


def reject_concurrent_change(prefix: Path, changed_paths: set[str]) -> None:
    if changed_paths:
        path_list = format_truncated_list(sorted(changed_paths))
        raise InputError(
            f"another process changed {prefix} during the install: {path_list}. That change is "
            "preserved, and the install was not applied. Run the command again."
        )


def reject_active_conda_transaction(prefix: Path) -> None:
    """conda renames each record that it unlinks, and deletes it when its transaction ends."""
    for file in (prefix / METADATA_DIRECTORY).glob(f"*{_CONDA_TEMP_SUFFIX}"):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - os.lstat(file).st_ctime < _MAX_CONDA_TRANSACTION_SECONDS:
                raise InputError(
                    f"conda is changing {prefix}. Run the command again when it has finished. "
                    f"If conda was killed, delete {file.parent}/*{_CONDA_TEMP_SUFFIX} first."
                )


def get_package_name(record_path: str) -> str:
    """Return NAME for `conda-meta/NAME-VERSION-BUILD.json`."""
    return Path(record_path).name.rsplit("-", 2)[0]


def is_record_path(path: str) -> bool:
    return path.startswith(f"{METADATA_DIRECTORY}/") and path.endswith(".json")
