"""`--cmake-arg`: the CMake options of oneDNN that a user may set, and their effect on the library.

oneDNN prefixes each option with ONEDNN_, with DNNL_ or with either. In this module, an `option` is
a name without the prefix.
"""

import re
from collections.abc import Mapping, Sequence

from toolkit.core.errors import InputError, format_suggestion
from toolkit.model.profiles import CONDA_FORGE_PROFILE, FULL_PROFILE
from toolkit.model.release_series import ReleaseSeries
from toolkit.model.runtimes import SYCL
from toolkit.model.variant import Variant

_ARGUMENT_PATTERN = re.compile(r"-D\s*(\w+)(?::\w+)?\s*=\s*(.*)", re.ASCII)
_PREFIX_PATTERN = re.compile(r"^(ONEDNN|DNNL)_")
_DECLARATION_PATTERN = re.compile(r"^\+?\s*(option|set)\((?:ONEDNN|DNNL)_(\w+)\s", re.MULTILINE)
_TRUE_VALUES = ("ON", "TRUE", "YES", "Y", "1")
_FALSE_VALUES = ("OFF", "FALSE", "NO", "N", "0")
# The options that only the conda-forge profile lets the user set, and whether each is boolean.
_CONDA_FORGE_OPTIONS = {"BUILD_TESTS": True, "BUILD_EXAMPLES": True, "GPU_VENDOR": False}
_SYCL_GPU_REASON = (
    "oneDNN requires SYCL for both CPU and GPU. -DONEDNN_GPU_VENDOR=GENERIC omits Intel's kernels"
)
# The recipe appends these to conda's flags instead of replacing them.
_FLAG_VARIABLES = ("CMAKE_C_FLAGS", "CMAKE_CXX_FLAGS", "CMAKE_SHARED_LINKER_FLAGS")
# The options that the packages depend on, each with its required value and the reason.
_FIXED_OPTIONS = {
    "GPU_RUNTIME": ("NONE", "the recipes build for the CPU only"),
    "LIBRARY_TYPE": ("SHARED", "the packages contain a shared library"),
    "LIBRARY_NAME": ("dnnl", "the packages contain libdnnl"),
    "INSTALL_MODE": ("DEFAULT", "the packages have conda's layout"),
    "AARCH64_USE_ACL": ("OFF", "no variant has Arm's Compute Library"),
    "BUILD_TESTS": ("OFF", "the packages do not contain upstream's tests"),
    "BUILD_EXAMPLES": ("OFF", "the packages do not contain upstream's examples"),
    "BUILD_DOC": ("OFF", "the packages do not contain upstream's manual"),
}


def get_known_options(series: ReleaseSeries) -> dict[str, bool]:
    """Return the options that the table lists for `series`, and whether each is boolean."""
    return dict.fromkeys(series.boolean_options, True) | dict.fromkeys(series.string_options, False)


def parse_option_declarations(cmake_text: str) -> dict[str, bool]:
    """Like `get_known_options`, but from oneDNN's `cmake/options.cmake` or a patch to it."""
    declarations = _DECLARATION_PATTERN.findall(cmake_text)
    # Reversed, so that the first occurrence of an option determines its type.
    return {option: command == "option" for command, option in reversed(declarations)}


def normalize_cmake_args(
    raw_args: Sequence[str],
    known_options: Mapping[str, bool],
    series: ReleaseSeries,
    variants: Sequence[Variant],
    profile: str = FULL_PROFILE,
) -> tuple[str, ...]:
    """Validate `raw_args` and return them as `-DNAME=VALUE`, omitting what the recipe already sets.

    `known_options` says of each valid option whether it is boolean.
    """
    args_by_option: dict[str, str] = {}
    for raw_arg in raw_args:
        name, value = _parse_cmake_arg(raw_arg)
        option = _strip_prefix(name)
        if profile == CONDA_FORGE_PROFILE and option in _CONDA_FORGE_OPTIONS:
            known_options = {**known_options, option: _CONDA_FORGE_OPTIONS[option]}
        elif _is_set_by_recipe(name, value, variants):
            continue
        if name not in _FLAG_VARIABLES:
            if option == name or option not in known_options:
                raise _create_unknown_option_error(name, known_options)
            value = _normalize_value(name, value, series, is_boolean=known_options[option])
        normalized_arg = f"-D{name}={value}"
        first_arg = args_by_option.setdefault(option, normalized_arg)
        if _parse_cmake_arg(first_arg)[1] != value:
            raise InputError(f"--cmake-arg sets both {first_arg} and {normalized_arg}. Keep one.")
    cmake_args = tuple(args_by_option.values())
    _validate_graph_requirements(cmake_args, variants)
    return cmake_args


def parse_option_values(cmake_args: Sequence[str]) -> dict[str, str]:
    """Return the value of each option that `cmake_args` set."""
    return {_strip_prefix(name): value for name, value in map(_parse_cmake_arg, cmake_args)}


def get_enabled_primitives(cmake_args: Sequence[str]) -> list[str] | None:
    """Return the primitives that `cmake_args` restrict the library to, or None if it has all."""
    value = parse_option_values(cmake_args).get("ENABLE_PRIMITIVE", "ALL")
    return None if value == "ALL" else value.split(";")


def get_enabled_apis(
    cmake_args: Sequence[str], series: ReleaseSeries, variant: Variant
) -> list[str]:
    """Return the optional APIs that remain enabled with `cmake_args`."""
    values = parse_option_values(cmake_args)
    if _find_missing_graph_requirement(cmake_args, variant):
        values["BUILD_GRAPH"] = "OFF"
    return [
        api_name
        for api_name, option in series.optional_apis.items()
        if values.get(option, "ON").upper() in _TRUE_VALUES
    ]


def _strip_prefix(name: str) -> str:
    return _PREFIX_PATTERN.sub("", name)


def _parse_cmake_arg(cmake_arg: str) -> tuple[str, str]:
    """Return the uppercase name and the value of `-DNAME[:TYPE]=VALUE`."""
    if not (match := _ARGUMENT_PATTERN.fullmatch(cmake_arg)):
        raise InputError(f"--cmake-arg takes -DNAME=VALUE, got {cmake_arg!r}.")
    name, value = match[1].upper(), match[2]
    if quoted := re.fullmatch(r'"([^"]*)"', value):  # a shell would have removed the quotes
        value = quoted[1]
    return name, value


def _find_missing_graph_requirement(
    cmake_args: Sequence[str], variant: Variant
) -> tuple[str, str] | None:
    """Return a missing requirement of the Graph API, and the option that removes it.

    In these cases, the recipe's `cmake/options.cmake` disables that API.
    """
    if get_enabled_primitives(cmake_args):
        return "every primitive", "ENABLE_PRIMITIVE"
    gpu_vendor = parse_option_values(cmake_args).get("GPU_VENDOR", "INTEL")
    if variant.runtime is SYCL and gpu_vendor not in ("INTEL", "NONE"):
        return "Intel's GPU kernels", "GPU_VENDOR"
    return None


def _validate_graph_requirements(cmake_args: Sequence[str], variants: Sequence[Variant]) -> None:
    if parse_option_values(cmake_args).get("BUILD_GRAPH", "").upper() not in _TRUE_VALUES:
        return
    for variant in variants:
        if missing := _find_missing_graph_requirement(cmake_args, variant):
            requirement, option = missing
            raise InputError(
                f"--cmake-arg: the Graph API needs {requirement}, so ONEDNN_BUILD_GRAPH=ON cannot "
                f"be combined with ONEDNN_{option}. Remove one of them."
            )


def _is_set_by_recipe(name: str, value: str, variants: Sequence[Variant]) -> bool:
    """Return whether the recipe sets the option. Raise `InputError` if it sets another value."""
    option = _strip_prefix(name)
    for variant in variants:
        fixed_options = _FIXED_OPTIONS | {
            "CPU_RUNTIME": (variant.runtime.threading, "choose the runtime with --threading"),
            "BLAS_VENDOR": (variant.blas.vendor, "choose the BLAS with --blas"),
        }
        if variant.runtime is SYCL:
            fixed_options["GPU_RUNTIME"] = (SYCL.threading, _SYCL_GPU_REASON)
        if option not in fixed_options:
            return False
        expected, reason = fixed_options[option]
        if value.upper() not in (_FALSE_VALUES if expected == "OFF" else (expected.upper(),)):
            raise InputError(f"--cmake-arg -D{name}={value} contradicts {variant.name}: {reason}.")
    return True


def _normalize_value(name: str, value: str, series: ReleaseSeries, *, is_boolean: bool) -> str:
    """Validate `value` here, because oneDNN does not: any unknown text enables a boolean option."""
    option = _strip_prefix(name)
    choices_by_option = {
        "ENABLE_PRIMITIVE": ("ALL", *series.primitives),
        "ENABLE_WORKLOAD": ("TRAINING", "INFERENCE"),
        "GPU_VENDOR": ("INTEL", "GENERIC", "NVIDIA", "AMD", "NONE"),
    }
    choices = (*_TRUE_VALUES, *_FALSE_VALUES) if is_boolean else choices_by_option.get(option)
    if not choices:
        return value
    tokens = re.findall(r"[^;,\s]+", value.upper()) or [""]
    for token in tokens:
        if token not in choices:
            suggestion = format_suggestion(token, choices)
            raise InputError(f"--cmake-arg {name}: invalid value {token!r}. {suggestion}")
    if len(tokens) > 1 and (option != "ENABLE_PRIMITIVE" or "ALL" in tokens):
        raise InputError(f"--cmake-arg {name} cannot be {value!r}. Give one of those values.")
    return ";".join(tokens)


def _create_unknown_option_error(name: str, known_options: Mapping[str, bool]) -> InputError:
    choices = [f"ONEDNN_{option}" for option in known_options if option not in _FIXED_OPTIONS]
    suggestion = format_suggestion(name, [*choices, *_FLAG_VARIABLES])
    return InputError(
        f"--cmake-arg: oneDNN has no option {name}. {suggestion} "
        "With --source, the options are read from that release itself."
    )
