"""The table of settings: the default, parser and help text of each.

A setting is a flag, a key of `toolkit.toml` and a keyword argument of the API, and is parsed the
same way in all three. In a flag or a key, `-` stands for `_`.
"""

import os
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from toolkit.core.errors import InputError, format_suggestion
from toolkit.model.blas import BLAS_LIBRARIES
from toolkit.model.build_spec import MAX_BUILD_NUMBER
from toolkit.model.platforms import GLIBC_VERSIONS, LINUX_64, MIN_GLIBC, PLATFORMS
from toolkit.model.profiles import CONDA_FORGE_PROFILE, FULL_PROFILE
from toolkit.model.release_series import DEFAULT_RELEASE
from toolkit.model.runtimes import RUNTIMES

VARIANT_KEYS = ("omp", "blas", "threading", "all")


class Setting(NamedTuple):
    """If `default` is a tuple, the flag may be repeated. If it is a bool, it takes no value."""

    default: Any
    parse: Callable[[object], object]  # raises ValueError for an invalid value
    help_text: str
    metavar: str | None = None


def _parse_string(raw_value: object) -> str:
    if isinstance(raw_value, os.PathLike):
        raw_value = os.fspath(raw_value)
    if isinstance(raw_value, bool) or not isinstance(raw_value, str | int):
        raise ValueError(f"expected a string, got {type(raw_value).__name__}")
    if not (text := str(raw_value).strip()):
        raise ValueError("the value is empty")
    if re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", text):
        raise ValueError("the value contains a line break or another control character")
    return text


def _parse_strings(raw_value: object) -> tuple[str, ...]:
    items = raw_value if isinstance(raw_value, list | tuple) else [raw_value]
    return tuple(map(_parse_string, items))


def _parse_tokens(raw_value: object) -> tuple[str, ...]:
    """Split a string, or each of a list of strings, at commas and spaces into lowercase tokens."""
    tokens = " ".join(_parse_strings(raw_value)).lower().replace(",", " ").split()
    if not tokens:
        raise ValueError("the value is empty")
    return tuple(tokens)


def _parse_choice(choices: tuple[str, ...], raw_value: object) -> str:
    if (value := _parse_string(raw_value).lower()) not in choices:
        raise ValueError(f"invalid value {value!r}. {format_suggestion(value, choices)}")
    return value


def _parse_boolean(raw_value: object) -> bool:
    return _parse_choice(("true", "false"), str(raw_value)) == "true"


def _parse_build_number(raw_value: object) -> int:
    text = _parse_string(raw_value)
    if not re.fullmatch(r"[0-9]{1,9}", text) or int(text) > MAX_BUILD_NUMBER:
        raise ValueError(f"expected an integer from 0 to {MAX_BUILD_NUMBER:,}, got {text!r}")
    return int(text)


_OMP_CHOICES = ", ".join(f"{entry.family} ({entry.name})" for entry in RUNTIMES if entry.soname)
_BLAS_CHOICES = ", ".join(blas.flag_value for blas in BLAS_LIBRARIES)
_THREADING_CHOICES = ", ".join(dict.fromkeys(runtime.threading for runtime in RUNTIMES))

SETTINGS = {
    "omp": Setting((), _parse_tokens, f"the OpenMP runtime: {_OMP_CHOICES}; default: gnu"),
    "blas": Setting((), _parse_tokens, f"the BLAS: {_BLAS_CHOICES}; default: none"),
    "threading": Setting(
        (), _parse_tokens, f"the threading model: {_THREADING_CHOICES}; default: omp"
    ),
    "all": Setting(False, _parse_boolean, "select every OpenMP variant"),
    "platform": Setting(
        (), _parse_tokens, f"the conda platform: {', '.join(PLATFORMS)}; default: {LINUX_64}"
    ),
    "onednn": Setting(
        None, _parse_string, f"the oneDNN version, or latest; default: {DEFAULT_RELEASE}", "VERSION"
    ),
    "source": Setting(None, _parse_string, "the source of oneDNN: an archive, directory or URL"),
    "sha256": Setting(None, _parse_string, "the expected hash of the source", "HASH"),
    "glibc": Setting(
        None,
        partial(_parse_choice, GLIBC_VERSIONS),
        f"the minimum glibc version: {', '.join(GLIBC_VERSIONS)}; default: {MIN_GLIBC}",
        "VERSION",
    ),
    "build_number": Setting(0, _parse_build_number, "the packages' build number; default: 0", "N"),
    "maintainer": Setting((), _parse_strings, "a recipe maintainer; may be repeated", "NAME"),
    "patch": Setting((), _parse_strings, "a patch to apply with -p1; may be repeated", "FILE"),
    "cmake_arg": Setting(
        (),
        _parse_strings,
        "a CMake option of oneDNN, as in --cmake-arg=-DNAME=VALUE; may be repeated",
        "-DNAME=VALUE",
    ),
    "no_fast_build": Setting(
        False, _parse_boolean, "compile each source file separately, as upstream does"
    ),
    "fast_build": Setting(
        False, _parse_boolean, f"enable the fast build in the {CONDA_FORGE_PROFILE} profile"
    ),
    "profile": Setting(
        None,
        partial(_parse_choice, (FULL_PROFILE, CONDA_FORGE_PROFILE)),
        f"the recipe profile: {FULL_PROFILE}, or the shorter {CONDA_FORGE_PROFILE}; "
        f"default: {FULL_PROFILE}",
    ),
    "prebuilt": Setting(
        False,
        _parse_boolean,
        "repackage conda-forge's library, by default its newest, instead of compiling",
    ),
    "format": Setting(
        None,
        partial(_parse_choice, ("conda", "rattler", "both")),
        "the recipe format: conda, rattler or both; default: both",
    ),
    "builder": Setting(
        "rattler-build",
        partial(_parse_choice, ("rattler-build", "conda-build")),
        "the builder: rattler-build or conda-build; default: rattler-build",
    ),
    "quick": Setting(
        False, _parse_boolean, "build without optimization, for tests; cannot be published"
    ),
    "compile_cache": Setting(
        None,
        _parse_string,
        "the cache of compiled objects: a directory, a redis:// or http:// URL, or none; "
        "default: a directory in the toolkit's cache",
        "DIR|URL",
    ),
    "like": Setting(None, _parse_string, "reproduce the build of this package", "PACKAGE"),
    "wheel_name": Setting(
        "onednn-kit", _parse_string, "the name to pip install; default: onednn-kit", "NAME"
    ),
    "channel": Setting(
        None, _parse_string, "your channel: an http, https or s3 URL, or a directory", "URL"
    ),
    "to": Setting(
        None,
        _parse_string,
        "where to publish: a directory, s3://BUCKET/PATH, or SERVICE+https://SERVER/CHANNEL, "
        "where SERVICE is prefix, quetz, artifactory, anaconda or cloudsmith",
        "TARGET",
    ),
    "mirror": Setting(None, _parse_string, "a mirror to use instead of conda-forge", "URL"),
    "offline": Setting(False, _parse_boolean, "use only the cache and local channels"),
    "public": Setting(False, _parse_boolean, "allow a service that makes the files public"),
    "strict": Setting(False, _parse_boolean, "exit with 1 for warnings too"),
}


def format_flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def parse_setting(key: str, raw_value: object, label: str | None = None) -> Any:
    """Return the normalized value of the setting `key`, or raise `InputError`.

    `label` names the setting in the error message, and defaults to its flag.
    """
    try:
        return SETTINGS[key].parse(raw_value)
    except ValueError as error:
        raise InputError(f"{label or format_flag(key)}: {error}") from None
