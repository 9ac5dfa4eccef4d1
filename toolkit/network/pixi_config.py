"""Read the network settings in pixi's configuration files."""

import os
import sys
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError
from toolkit.core.filesystem import read_text

_KEY_TYPES: dict[str, type] = {
    "authentication-override-file": str,
    "mirrors": dict,
    "proxy-config": dict,
    "s3-options": dict,
    "tls-no-verify": bool,
}
_TYPE_NAMES: dict[type, str] = {str: "a string", dict: "a mapping", bool: "true or false"}
_WORKSPACE_CONFIG_PATH = Path(".pixi/config.toml")


def load_pixi_config() -> dict[str, Any]:
    """Return the global settings, overridden by those of the working directory's workspace."""
    config: dict[str, Any] = {}
    for path in filter(os.path.isfile, [*list_config_paths(), _WORKSPACE_CONFIG_PATH]):
        for key, value in _read_file(path).items():
            config[key] = config.get(key, {}) | value if isinstance(value, dict) else value
    return config


def list_config_paths() -> list[Path]:
    """Return the paths of pixi's global configuration files, in ascending order of precedence."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111  (Path.home raises if there is no home)
    system_directory = Path("C:/ProgramData" if sys.platform == "win32" else "/etc")
    user_directories = _list_user_config_directories(home)
    rattler_home = os.environ.get("RATTLER_HOME")
    directories = [
        system_directory / "rattler",
        system_directory / "pixi",
        *(directory / "rattler" for directory in user_directories),
        *([Path(rattler_home)] if rattler_home else []),
        *(directory / "pixi" for directory in user_directories),
        Path(os.environ.get("PIXI_HOME", home / ".pixi")),
    ]
    return [directory / "config.toml" for directory in directories]


def _list_user_config_directories(home: Path) -> list[Path]:
    if sys.platform == "win32":
        return [Path(os.environ.get("APPDATA") or home / "AppData/Roaming")]
    xdg_directory = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    xdg_directories = [xdg_directory] if xdg_directory.is_absolute() else []
    if sys.platform == "darwin":
        return [*xdg_directories, home / "Library/Application Support"]
    return xdg_directories or [home / ".config"]


def _read_file(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        document = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    normalized = {key.replace("_", "-"): value for key, value in document.items()}
    settings = {key: normalized[key] for key in _KEY_TYPES if key in normalized}
    for key, value in settings.items():
        if not isinstance(value, expected_type := _KEY_TYPES[key]):
            raise InputError(
                f"{path}: {key} must be {_TYPE_NAMES[expected_type]}, got {type(value).__name__}."
            )
    return settings
