"""Read the state of a conda environment, and reject one that `install` must not change."""

import json
import posixpath
from dataclasses import dataclass, field
from pathlib import Path

from toolkit.conda.errors import InvalidMetadataError
from toolkit.conda.prefix_layout import METADATA_DIRECTORY, TRANSACTION_DIRECTORY
from toolkit.conda.records import MatchSpec, PrefixRecord, read_prefix_record
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.install.history import parse_requested_specs, read_history
from toolkit.install.metadata import MetadataHashes, hash_metadata
from toolkit.install.pins import read_user_pins
from toolkit.model.platforms import PLATFORMS
from toolkit.model.variant import LIBRARY_PACKAGE, Variant, find_variant_for_build


@dataclass(frozen=True)
class InstalledEnvironment:
    """An environment before the install. `records` and `record_paths` are keyed by package name."""

    records: dict[str, PrefixRecord] = field(default_factory=dict)
    record_paths: dict[str, Path] = field(default_factory=dict)
    pins: tuple[MatchSpec, ...] = ()  # the user's, without those of the installed variant
    requested_specs: tuple[MatchSpec, ...] = ()  # those in the history that are still satisfied
    metadata_hashes: MetadataHashes = field(default_factory=dict)  # from before the other fields

    def get_variant(self, platform: str) -> Variant | None:
        record = self.records.get(LIBRARY_PACKAGE)
        return find_variant_for_build(str(record.build), platform) if record else None

    def list_files(self, name: str) -> list[str]:
        """Return the relative paths of a package's files, except any outside the environment."""
        raw_paths = json.loads(self.record_paths[name].read_bytes()).get("files", ())
        paths = map(posixpath.normpath, raw_paths)
        return [path for path in paths if not path.startswith(("/", ".."))]


def read_environment(context: Context, prefix: Path, platform: str) -> InstalledEnvironment:
    metadata_hashes = hash_metadata(prefix)
    records, record_paths = {}, {}
    for record_path in sorted((prefix / METADATA_DIRECTORY).glob("*.json")):
        record = read_record(record_path)
        if record.subdir in PLATFORMS and record.subdir != platform:
            raise InputError(
                f"{prefix} is for {record.subdir}, not {platform}. Use --platform={record.subdir}."
            )
        name = record.name.normalized
        records[name], record_paths[name] = record, record_path
    pins = read_user_pins(context, prefix, platform, records)
    requested_specs = tuple(
        spec
        for spec in parse_requested_specs(read_history(prefix))
        if spec.name.normalized in records and spec.matches(records[spec.name.normalized])
    )
    return InstalledEnvironment(records, record_paths, pins, requested_specs, metadata_hashes)


def read_record(record_path: Path) -> PrefixRecord:
    try:
        return read_prefix_record(record_path)
    except InvalidMetadataError as error:
        raise InputError(f"{record_path} is not a valid package record: {error}") from None


def validate_prefix(prefix: Path) -> None:
    """Accept a missing path, an empty directory or an environment, even an incomplete one."""
    markers = prefix / METADATA_DIRECTORY, prefix / TRANSACTION_DIRECTORY
    if not prefix.exists() or any(map(Path.is_dir, markers)):
        return
    if not prefix.is_dir() or any(prefix.iterdir()):
        raise InputError(f"{prefix} is neither a conda environment nor an empty directory.")


def reject_frozen_environment(prefix: Path) -> None:
    """`frozen` is conda's marker for an environment that must not change. It can have a message."""
    marker = prefix / METADATA_DIRECTORY / "frozen"
    if not marker.exists():
        return
    try:
        reason = f" Its message is: {json.loads(marker.read_bytes())['message']}"
    except (ValueError, KeyError, TypeError):
        reason = ""
    raise InputError(f"{prefix} is frozen. To change it anyway, delete {marker}.{reason}")


def reject_pixi_environment(prefix: Path) -> None:
    """pixi ignores `pinned`, and removes every package that its lock file does not list."""
    markers = (prefix / METADATA_DIRECTORY / name for name in ("pixi", "pixi_env_prefix"))
    if any(map(Path.exists, markers)) or prefix.parent.parts[-2:] == (".pixi", "envs"):
        raise InputError(
            f"pixi manages {prefix}, and would remove what this command installs. Use "
            "--print pixi.toml instead of --prefix, and add the output to pixi's manifest."
        )
