"""Lints for the rendered outputs of any recipe that builds oneDNN, links it, or uses OpenMP.

The `siblings` of an output are all packages of the same platform and variant, including itself.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from toolkit.core.formatting import format_truncated_list
from toolkit.feedstock.parsing.outputs import EXACT_PIN, RenderedOutput
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, WARNING, Finding
from toolkit.model.build_string import format_build_pattern
from toolkit.model.platforms import LINUX_64, LINUX_PLATFORMS, WINDOWS_PLATFORMS
from toolkit.model.profiles import CONDA_FORGE_PROFILE, get_default_runtime
from toolkit.model.runtime_requirements import (
    RuntimeRequirements,
    analyze_runtime_requirements,
    find_required_runtime,
    parse_package_name,
)
from toolkit.model.runtimes import MUTEX_PACKAGE, OPENMP_RUNTIMES, RUNTIMES, Runtime
from toolkit.model.variant import LIBRARY_PACKAGE, ONEDNN_PACKAGE

_ONEDNN_PACKAGES = (ONEDNN_PACKAGE, LIBRARY_PACKAGE)
_RUNTIMES_BY_PACKAGE = {str(runtime.package): runtime for runtime in OPENMP_RUNTIMES}
# The tokens with which build strings and variant values name a threading model.
_OPENMP_RUNTIME_TOKENS = {runtime.name for runtime in OPENMP_RUNTIMES}
_OPENMP_TOKENS = {"omp", "openmp", *_OPENMP_RUNTIME_TOKENS}
_NON_OPENMP_TOKENS = {"pthreads", "dpcpp", "sycl"} | {
    runtime.name for runtime in RUNTIMES if not runtime.family
}
_THREADING_TOKENS = _OPENMP_TOKENS | _NON_OPENMP_TOKENS
_OPENMP_FLAG_PATTERN = re.compile(
    r"^[^#\n]*(-[fq]openmp|--(enable|with)-openmp|OPENMP(:BOOL)?=\"?(ON|1|TRUE|YES)\b)", re.I | re.M
)
_COMPILER_PATTERN = re.compile(r"(gcc|gxx|gfortran|clang|clangxx|flang|vs\d+)(_|$)|\w+-compiler$")
# A test command that at most checks that a file exists.
_TRIVIAL_COMMAND_PATTERN = re.compile(
    r"(!\s*)?(test|\[+|if (not )?exist|ls|dir|exit|echo|true|rem|set)(\s|$)|#|$"
)


@dataclass(frozen=True)
class _Violation:
    code: str
    severity: str
    message: str  # a predicate whose subject is the output's name
    fix: str


_Outputs = Sequence[RenderedOutput]
_OutputsByViolation = dict[_Violation, list[RenderedOutput]]


def check_outputs(outputs: _Outputs, recipe_name: str) -> list[Finding]:
    """Return one finding for each cause, with the outputs, platforms and variants it affects."""
    violations: _OutputsByViolation = {}
    for output in outputs:
        siblings = [other for other in outputs if other.is_package and _is_sibling(output, other)]
        for violation in _iter_violations(output, siblings):
            violations.setdefault(violation, []).append(output)
    mixed_output_names = {
        output.name
        for violation, affected in violations.items()
        if violation.code == codes.OPENMP_MIXED
        for output in affected
    }
    # One code in one output has one cause, even if the message differs between platforms.
    groups: dict[tuple[str, str], _OutputsByViolation] = {}
    for violation, affected in violations.items():
        # An output with two runtimes must choose one before it can pin it.
        if violation.code != codes.OPENMP_UNPINNED or affected[0].name not in mixed_output_names:
            groups.setdefault((violation.code, affected[0].name), {})[violation] = affected
    return [_create_finding(group, recipe_name) for group in groups.values()]


def _iter_violations(output: RenderedOutput, siblings: _Outputs) -> Iterator[_Violation]:
    yield from _check_single_runtime(output, siblings)
    if output.is_package:
        yield from _check_runtime_pin(output, siblings)
        yield from _check_run_exports(output)
        yield from _check_consumer_test(output, siblings)


def _create_finding(violations: _OutputsByViolation, recipe_name: str) -> Finding:
    messages = []
    for violation, outputs in violations.items():
        first_name, *other_names = dict.fromkeys(output.name for output in outputs)
        suffix = f"; also in {format_truncated_list(other_names)}" if other_names else ""
        messages.append(f"{first_name} {violation.message} ({_format_scope(outputs)}{suffix})")
    most_severe = min(violations, key=lambda violation: violation.severity != ERROR)
    fix = "; ".join(dict.fromkeys(violation.fix for violation in violations))
    return Finding(most_severe.code, most_severe.severity, "; ".join(messages), fix, recipe_name)


def _format_scope(outputs: _Outputs) -> str:
    values = (value for output in outputs for value in _list_threading_values(output))
    variants = format_truncated_list(values, 4)
    platforms = format_truncated_list((output.platform for output in outputs), 6)
    return f"{variants} on {platforms}" if variants else f"on {platforms}"


def _check_single_runtime(output: RenderedOutput, siblings: _Outputs) -> Iterator[_Violation]:
    requirements = _analyze_run_requirements(output, siblings)
    runtime_sets = [
        _find_runtime_specs([*output.build, *output.host]),
        analyze_runtime_requirements(output.host, output.platform).forced_runtimes,
        requirements.forced_runtimes,  # such as GNU's mutex together with `onednn * libomp_*`
    ]
    # A pinned mutex redirects the calls of gcc-built code to the runtime in `run`.
    if not requirements.enforces_single_runtime:
        runtime_sets.append(_find_runtime_specs([*output.build, *output.host, *output.run]))
    if runtimes := next((runtimes for runtimes in runtime_sets if len(runtimes) > 1), None):
        message = f"has {len(runtimes)} OpenMP runtimes: {' and '.join(sorted(runtimes.values()))}"
        fix = "keep one, or make each conditional on a variant key"
        yield _Violation(codes.OPENMP_MIXED, ERROR, message, fix)


def _check_runtime_pin(output: RenderedOutput, siblings: _Outputs) -> Iterator[_Violation]:
    # On Windows, the compiler's run_exports add its runtime.
    if output.platform in WINDOWS_PLATFORMS or not _uses_openmp(output):
        return
    requirements = _analyze_run_requirements(output, siblings)
    is_onednn = output.name in _ONEDNN_PACKAGES
    if not requirements.provides():
        # On Linux, libgcc depends on a runtime, so an ordinary package still loads.
        severity = WARNING if output.platform in LINUX_PLATFORMS and not is_onednn else ERROR
        message = "uses OpenMP and depends on no runtime"
    # conda-forge leaves the mutex unpinned, so that users can switch between its runtimes.
    elif not requirements.enforces_single_runtime and (
        is_onednn or any(runtime.dependency_recipes for runtime in requirements.forced_runtimes)
    ):
        severity = WARNING
        message = f"pins no build of {MUTEX_PACKAGE}, so a second OpenMP runtime can be loaded"
    else:
        return
    yield _Violation(codes.OPENMP_UNPINNED, severity, message, _suggest_pin(output, requirements))


def _suggest_pin(output: RenderedOutput, requirements: RuntimeRequirements) -> str:
    build_runtime = next(iter(_find_runtime_specs([*output.host, *output.build])), None)
    tokens, default_runtime = _split_tokens([output.build_string]), None
    if named_runtimes := [runtime for runtime in OPENMP_RUNTIMES if runtime.name in tokens]:
        build_runtime = named_runtimes[0]
    elif output.name in _ONEDNN_PACKAGES:  # its only OpenMP build must install with mkl and PyTorch
        default_runtime = get_default_runtime(output.platform, CONDA_FORGE_PROFILE)
    if not (runtime := requirements.choose_runtime_to_pin(build_runtime, default_runtime)):
        return "build it with the OpenMP runtime that its requirements depend on"
    pins = runtime.get_pins(output.platform)
    fix = f"add to run: {', '.join(pins.depends)}"
    if runtime is default_runtime:  # as in the recipe of `init`, which constrains no other package
        return fix
    if output.name in _ONEDNN_PACKAGES:
        return f"{fix}; and constrain: {', '.join(pins.constrains)}"
    if runtime.dependency_recipes:  # conda-forge's mutex has no build for this runtime
        return fix
    # A pin of the mutex would exclude other packages: GNU's build conflicts with MKL.
    return f"add to {'run' if build_runtime else 'host'}: {runtime.package}"


def _check_run_exports(output: RenderedOutput) -> Iterator[_Violation]:
    variant_tokens = _split_tokens([output.build_string]) & _THREADING_TOKENS
    pattern = format_build_pattern(get_default_runtime(LINUX_64, CONDA_FORGE_PROFILE).name)
    fix = f"export a spec whose build string names the runtime, such as `NAME >=VERSION {pattern}`"
    if output.name == ONEDNN_PACKAGE and not output.run_exports:
        yield _Violation(codes.RUN_EXPORTS_VARIANT, ERROR, "has no run_exports", fix)
        return
    constraints = [" ".join(spec.split()[1:]) for spec in output.run_exports]
    if not (variant_tokens and constraints):
        return
    if variant_tokens & _split_tokens(constraints) or EXACT_PIN in constraints:
        return
    message = "omits its variant from run_exports, so dependent packages can get another runtime"
    if ONEDNN_PACKAGE in output.name:
        yield _Violation(codes.RUN_EXPORTS_VARIANT, ERROR, message, fix)
    # Builds such as OpenBLAS's `openmp` and `pthreads` are interchangeable, and are not reported.
    elif variant_tokens & _OPENMP_RUNTIME_TOKENS:
        yield _Violation(codes.RUN_EXPORTS_VARIANT, WARNING, message, fix)


def _check_consumer_test(output: RenderedOutput, siblings: _Outputs) -> Iterator[_Violation]:
    """The tests of a sibling that depends on `output` count too, as in a split package."""
    dependents = [other for other in siblings if output in _get_run_closure(other, siblings)]
    if not _has_compiler(output.build) or any(other.has_downstream_tests for other in dependents):
        return
    tested_outputs = list(filter(_has_executing_test, dependents))
    if output.name in _ONEDNN_PACKAGES:
        if not any(_has_compiler(other.test_requirements) for other in tested_outputs):
            message = "has no test that compiles and runs a consumer"
            fix = "add a compiler to the test's requirements, and build and run a small consumer"
            yield _Violation(codes.CONSUMER_TEST_MISSING, ERROR, message, fix)
    elif not tested_outputs and set(map(parse_package_name, output.host)) & set(_ONEDNN_PACKAGES):
        message = "has no test that loads its binaries"
        fix = "import the module or run the executable in a test: a file check loads no runtime"
        yield _Violation(codes.CONSUMER_TEST_MISSING, WARNING, message, fix)


def _analyze_run_requirements(output: RenderedOutput, siblings: _Outputs) -> RuntimeRequirements:
    closure = _get_run_closure(output, siblings)
    specs = [spec for package in closure for spec in _list_run_specs(package)]
    return analyze_runtime_requirements(specs, output.platform, constrains=output.constrains)


def _find_runtime_specs(specs: Iterable[str]) -> dict[Runtime, str]:
    """Return each OpenMP runtime whose package is in `specs`, with its match spec."""
    return {
        runtime: spec
        for spec in specs
        if (runtime := _RUNTIMES_BY_PACKAGE.get(parse_package_name(spec)))
    }


def _uses_openmp(output: RenderedOutput) -> bool:
    if not _has_compiler(output.build):
        return False
    if _find_runtime_specs([*output.build, *output.host]):
        return True
    tokens = _split_tokens([output.build_string, *_list_threading_values(output)])
    if tokens & _NON_OPENMP_TOKENS:
        return False
    return bool(
        tokens & _OPENMP_TOKENS
        or output.name in _ONEDNN_PACKAGES
        or _OPENMP_FLAG_PATTERN.search(output.script.text)
    )


def _list_run_specs(output: RenderedOutput) -> list[str]:
    """Return `output.run`, plus the run exports of runtimes, oneDNN and BLAS -devel packages."""
    ignored_names = set(map(parse_package_name, output.ignored_run_exports))
    specs = list(output.run)
    for spec in (*output.build, *output.host):
        name = parse_package_name(spec)
        is_exporter = name in (*_RUNTIMES_BY_PACKAGE, ONEDNN_PACKAGE) or name.endswith("-devel")
        is_exported = is_exporter and name not in ignored_names
        if is_exported and find_required_runtime(spec, output.platform):
            specs.append(spec)
    return specs


def _get_run_closure(output: RenderedOutput, siblings: _Outputs) -> list[RenderedOutput]:
    """Return `output` and the `siblings` that it depends on, transitively."""
    closure = [output]
    for package in closure:
        names = set(map(parse_package_name, package.run))
        closure += [other for other in siblings if other.name in names and other not in closure]
    return closure


def _is_sibling(output: RenderedOutput, other: RenderedOutput) -> bool:
    shared_keys = output.variant.keys() & other.variant.keys()
    return output.platform == other.platform and all(
        output.variant[key] == other.variant[key] for key in shared_keys
    )


def _has_compiler(specs: Iterable[str]) -> bool:
    return any(_COMPILER_PATTERN.match(parse_package_name(spec)) for spec in specs)


def _has_executing_test(output: RenderedOutput) -> bool:
    commands = re.split(r"\n|&&|;", "\n".join(output.test_commands))
    return output.has_import_test or not all(
        _TRIVIAL_COMMAND_PATTERN.match(command.strip().lower()) for command in commands
    )


def _list_threading_values(output: RenderedOutput) -> list[str]:
    return [value for value in output.variant.values() if value in _THREADING_TOKENS]


def _split_tokens(texts: Iterable[str]) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", " ".join(texts).lower()))
