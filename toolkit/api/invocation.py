"""What the API functions share: validation of keywords, error handling and settings."""

import functools
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ParamSpec, TypeVar

from toolkit.api.arguments import StrPath, parse_optional_path
from toolkit.core.errors import InputError, ToolkitError, format_suggestion
from toolkit.core.location import expand_variables
from toolkit.core.redaction import redact_secrets
from toolkit.model.command_settings import CommandSettings, NetworkSettings

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Settings = TypeVar("_Settings", bound=CommandSettings)


def wrap_command(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Validate the keywords of each call, and raise every failure as a redacted `ToolkitError`."""

    @functools.wraps(function)
    def call_command(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        try:
            _validate_keywords(function, kwargs)
            return function(*args, **kwargs)
        except ToolkitError as error:
            failure = error
        except OSError as error:
            failure = InputError.from_os_error(error)
        # Raised outside the `except` block, so that an unredacted OSError is not chained to it.
        raw_values = [value for value in (*args, *kwargs.values()) if isinstance(value, str)]
        failure.args = (redact_secrets(str(failure), raw_values),)
        raise failure

    return call_command


def _validate_keywords(function: Callable[..., object], kwargs: Mapping[str, object]) -> None:
    code, defaults = function.__code__, function.__kwdefaults__ or {}
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    for name, value in kwargs.items():
        if name not in parameters:
            suggestion = format_suggestion(name, parameters)
            raise InputError(f"{function.__name__}() has no argument {name!r}. {suggestion}")
        if defaults.get(name) is False and not isinstance(value, bool):
            raise InputError(f"{name} must be True or False, got {type(value).__name__}.")


def load_settings(
    settings_class: type[_Settings], arguments: Mapping[str, Any]
) -> tuple[_Settings, dict[str, object]]:
    """Return a command's settings, and the raw values of those that the caller set explicitly.

    `arguments` is the API function's `locals()`: it has `config` and each flag of `settings_class`.
    """
    keys = settings_class.get_flag_keys()
    explicit_values = {key: arguments[key] for key in keys if arguments[key] is not None}
    flags = explicit_values
    if issubclass(settings_class, NetworkSettings):  # the variable overrides toolkit.toml
        flags = {"mirror": os.environ.get("TOOLKIT_MIRROR", "").strip() or None} | flags
    settings = settings_class.load(flags, parse_optional_path("config", arguments["config"]))
    # The variables in a channel's URL are expanded where the channel is opened.
    expanded_values: dict[str, Any] = {
        key: expand_variables(value)
        for key in ("source", "compile_cache")
        if key in keys and (value := getattr(settings, key))
    }
    return replace(settings, **expanded_values), explicit_values


def validate_config(config: StrPath | None) -> None:
    """For a command that has no settings: a file that the caller names must still be valid."""
    if config_path := parse_optional_path("config", config):
        CommandSettings.load({}, config_path)
