"""One settings class for each command. A command parses only the settings that it uses."""

from collections.abc import Mapping
from dataclasses import FrozenInstanceError, dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

from toolkit.model.config_file import CONFIG_FILE_NAME, read_config
from toolkit.model.settings import SETTINGS, parse_setting

_Class = TypeVar("_Class")

# For each flag, the other keys of toolkit.toml that it overrides because they would contradict it.
_OVERRIDDEN_KEYS = {
    "all": ("omp", "blas", "threading"),
    "omp": ("all", "threading"),
    "blas": ("all",),
    "threading": ("all",),
    "onednn": ("source", "sha256"),
    "source": ("onednn", "sha256", "prebuilt"),
    "prebuilt": ("source", "sha256"),
    "fast_build": ("no_fast_build",),
    "no_fast_build": ("fast_build",),
}


@dataclass_transform(kw_only_default=True, frozen_default=True)
def _create_settings_class(cls: type[_Class]) -> type[_Class]:
    """Make `cls` a dataclass that inherits its methods from `CommandSettings`.

    Generating them for each class would slow down the start of every command.
    """
    return dataclass(init=False, repr=False, eq=False, kw_only=True)(cls)


def _create_field(key: str) -> Any:
    return field(default=SETTINGS[key].default)


@_create_settings_class
class CommandSettings:
    """The base class. The constructor parses each value, and raises `InputError` if one is invalid.

    Each field is a key of `SETTINGS`. Instances are immutable: use `dataclasses.replace`.
    """

    # Inherited fields that neither a flag nor toolkit.toml sets for this command.
    excluded_keys: ClassVar[tuple[str, ...]] = ()
    # Fields that toolkit.toml sets, but that have no flag in this command.
    config_only_keys: ClassVar[tuple[str, ...]] = ()

    def __init__(self, **raw_values: object) -> None:
        for entry in fields(self):
            raw_value = raw_values.pop(entry.name, entry.default)
            is_default = raw_value == entry.default
            vars(self)[entry.name] = (
                raw_value if is_default else parse_setting(entry.name, raw_value)
            )
        if raw_values:
            raise TypeError(f"{type(self).__name__} has no field {', '.join(raw_values)}")

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    @classmethod
    def get_flag_keys(cls) -> list[str]:
        """Return the settings that are flags of the command, in the order of `SETTINGS`."""
        keys = {entry.name for entry in fields(cls)} - {*cls.excluded_keys, *cls.config_only_keys}
        return [key for key in SETTINGS if key in keys]

    @classmethod
    def load(cls, flags: Mapping[str, object], config_path: Path | None = None) -> Self:
        """Merge `flags` over `config_path`, or over `./toolkit.toml` if that exists."""
        path = config_path or Path(CONFIG_FILE_NAME)
        keys = [*cls.get_flag_keys(), *cls.config_only_keys]
        return cls.merge(read_config(path, keys) if config_path or path.exists() else {}, flags)

    @classmethod
    def merge(cls, defaults: Mapping[str, Any], flags: Mapping[str, object]) -> Self:
        """Merge `flags` over `defaults`, dropping each default that a flag contradicts.

        A flag whose value is None or an empty list is not set.
        """
        explicit_values = {
            key: parse_setting(key, raw_value)
            for key, raw_value in flags.items()
            if raw_value not in (None, [], ())
        }
        overridden = {key for flag in explicit_values for key in _OVERRIDDEN_KEYS.get(flag, ())}
        if "omp" not in explicit_values.get("threading", ("omp",)):
            overridden |= {"omp", "blas"}
        return cls(**{key: defaults[key] for key in defaults.keys() - overridden} | explicit_values)


@_create_settings_class
class NetworkSettings(CommandSettings):
    """The base for commands that read conda-forge. `feedstock rerender` and `lint` use it as is."""

    mirror: str | None = _create_field("mirror")


@_create_settings_class
class VariantSettings(CommandSettings):
    """The settings that select variants."""

    omp: tuple[str, ...] = _create_field("omp")
    blas: tuple[str, ...] = _create_field("blas")
    threading: tuple[str, ...] = _create_field("threading")
    all: bool = _create_field("all")
    platform: tuple[str, ...] = _create_field("platform")


@_create_settings_class
class SourceSettings(NetworkSettings):
    """The settings that select a release of oneDNN and its source."""

    onednn: str | None = _create_field("onednn")
    source: str | None = _create_field("source")
    sha256: str | None = _create_field("sha256")


@_create_settings_class
class RecipeSettings(VariantSettings, SourceSettings):
    """The settings from which a `BuildPlan` is created."""

    glibc: str | None = _create_field("glibc")
    build_number: int = _create_field("build_number")
    maintainer: tuple[str, ...] = _create_field("maintainer")
    patch: tuple[str, ...] = _create_field("patch")
    cmake_arg: tuple[str, ...] = _create_field("cmake_arg")
    no_fast_build: bool = _create_field("no_fast_build")
    fast_build: bool = _create_field("fast_build")
    profile: str | None = _create_field("profile")
    prebuilt: bool = _create_field("prebuilt")
    quick: bool = _create_field("quick")


@_create_settings_class
class VariantListSettings(CommandSettings):
    platform: tuple[str, ...] = _create_field("platform")


@_create_settings_class
class GenerateSettings(RecipeSettings):
    excluded_keys = ("quick",)

    format: str | None = _create_field("format")


@_create_settings_class
class BuildSettings(RecipeSettings):
    builder: str = _create_field("builder")
    compile_cache: str | None = _create_field("compile_cache")
    like: str | None = _create_field("like")


@_create_settings_class
class WheelSettings(NetworkSettings):
    wheel_name: str = _create_field("wheel_name")


@_create_settings_class
class DoctorSettings(CommandSettings):
    strict: bool = _create_field("strict")
    offline: bool = _create_field("offline")  # has no effect: doctor sends no request


@_create_settings_class
class VerifySettings(NetworkSettings):
    strict: bool = _create_field("strict")


@_create_settings_class
class PublishSettings(NetworkSettings):
    to: str | None = _create_field("to")
    channel: str | None = _create_field("channel")
    public: bool = _create_field("public")


@_create_settings_class
class HeadersSettings(NetworkSettings):
    channel: str | None = _create_field("channel")


@_create_settings_class
class InstallSettings(VariantSettings, NetworkSettings):
    config_only_keys = ("all",)

    channel: str | None = _create_field("channel")
    onednn: str | None = _create_field("onednn")
    wheel_name: str = _create_field("wheel_name")
    offline: bool = _create_field("offline")


@_create_settings_class
class FeedstockInitSettings(RecipeSettings):
    excluded_keys = ("omp", "blas", "all", "prebuilt", "quick")

    format: str | None = _create_field("format")
    channel: str | None = _create_field("channel")
    to: str | None = _create_field("to")


class FeedstockBumpSettings(SourceSettings):
    """The release to move the feedstock to."""
