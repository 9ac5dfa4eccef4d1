"""Read `toolkit.toml`."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError, format_suggestion
from toolkit.core.location import Location
from toolkit.model.settings import SETTINGS, parse_setting

CONFIG_FILE_NAME = "toolkit.toml"
MAX_CONFIG_BYTES = 64 * 1024
_CHANNEL_KEYS = ("channel", "to", "mirror")
_LOCATION_KEYS = ("source", "compile_cache", "like", *_CHANNEL_KEYS)


def read_config(config_path: Path, keys: Collection[str]) -> dict[str, Any]:
    """Return the parsed values that the file gives for `keys`.

    An unknown or duplicate key anywhere in the file is an error. Other values are not parsed.
    """
    seen_keys: set[str] = set()
    values: dict[str, Any] = {}
    for raw_key, raw_value in _load_toml(config_path).items():
        key = raw_key.strip().lower().replace("-", "_")
        if isinstance(raw_value, dict):
            raise InputError(
                f"{config_path}: unexpected table [{raw_key}]. Put every key at the top level."
            )
        if key not in SETTINGS:
            suggestion = format_suggestion(key, (name.replace("_", "-") for name in SETTINGS))
            raise InputError(f"{config_path}: unknown key {raw_key!r}. {suggestion}")
        if key in seen_keys:
            raise InputError(f"{config_path} sets {raw_key!r} twice, in different spellings.")
        seen_keys.add(key)
        if key not in keys:
            continue
        value = parse_setting(key, raw_value, f"{config_path}: {raw_key}")
        if key in _LOCATION_KEYS:
            value = _resolve_location(config_path, key, value)
        elif key == "patch":
            value = tuple(_resolve_location(config_path, key, patch) for patch in value)
        values[key] = value
    return values


def _load_toml(config_path: Path) -> dict[str, Any]:
    import tomllib

    with config_path.open("rb") as file:
        content = file.read(MAX_CONFIG_BYTES + 1)
    if len(content) > MAX_CONFIG_BYTES:
        raise InputError(f"{config_path} exceeds the size limit of {MAX_CONFIG_BYTES // 1024} KiB.")
    try:
        # Floats are kept as strings, so that the version 3.10 does not become 3.1.
        return tomllib.loads(content.decode("utf-8-sig"), parse_float=str)
    except UnicodeDecodeError:
        raise InputError(f"{config_path} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(
            f"{config_path} is nested too deeply: expected strings or flat lists."
        ) from None
    except ValueError as error:
        raise InputError(f'{config_path}: {error}. Write each line as key = "value".') from None


def _resolve_location(config_path: Path, key: str, value: str) -> str:
    """Resolve a relative path against the file's directory. Return any other value unchanged."""
    # A URL with a missing scheme is rejected where it is opened, and must not become a path.
    is_url = "://" in value or (key in _CHANNEL_KEYS and Location(value).may_be_url)
    if is_url or value.startswith("$") or (key, value) == ("compile_cache", "none"):
        return value
    return str(config_path.parent / Path(value).expanduser())
