"""Determine whether a conda package pins its OpenMP runtime, and which pins are missing.

`doctor`, `verify`, `feedstock lint` and `install` all use these functions. Match specs are split
into tokens instead of being parsed, because a recipe's may still contain template expressions.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from toolkit.model.blas import BLAS_LIBRARIES
from toolkit.model.packages import is_onednn_package
from toolkit.model.platforms import LINUX_PLATFORMS
from toolkit.model.runtimes import MUTEX_PACKAGE, OPENMP_RUNTIMES, Pins, Runtime

_PACKAGE_NAME_PATTERN = re.compile(r"[^\s=<>!~\[]*")


def parse_package_name(match_spec: str) -> str:
    match = _PACKAGE_NAME_PATTERN.match(match_spec.strip().rpartition("::")[2])
    return match[0].lower() if match else ""


def find_required_runtime(match_spec: str, platform: str) -> Runtime | None:
    """Return the OpenMP runtime that installing `match_spec` is certain to install."""
    name = parse_package_name(match_spec)
    remainder = match_spec.lower().rpartition("::")[2].replace(name, "", 1)
    tokens = set(re.findall(r"[a-z0-9]+", remainder))
    if name == MUTEX_PACKAGE:
        runtimes = [runtime for runtime in OPENMP_RUNTIMES if runtime.mutex_build in tokens]
    elif is_onednn_package(name) or any(name == blas.bundled_package for blas in BLAS_LIBRARIES):
        runtimes = [runtime for runtime in OPENMP_RUNTIMES if runtime.name in tokens]
    else:
        runtimes = [
            runtime for runtime in OPENMP_RUNTIMES if name in _get_provider_names(runtime, platform)
        ]
    return runtimes[0] if len(runtimes) == 1 else None


def find_forced_runtime(match_spec: str, platform: str) -> Runtime | None:
    """Like `find_required_runtime`, but only if `match_spec` excludes the other runtimes."""
    runtime = find_required_runtime(match_spec, platform)
    if runtime and runtime.is_compiler_default:
        is_provider = parse_package_name(match_spec) in (runtime.package, *runtime.other_providers)
        return None if is_provider else runtime
    return runtime


def _get_provider_names(runtime: Runtime, platform: str) -> set[str | None]:
    """Return the runtime's packages, and those of each BLAS that supports only it, such as MKL."""
    names = {runtime.package, *runtime.other_providers}
    for blas in BLAS_LIBRARIES:
        if list(blas.libraries) == [runtime.name] and platform in blas.platforms:
            for name in map(parse_package_name, blas.host_requirements):
                names |= {name, name.removesuffix("-devel")}
    return names


def _can_substitute(runtime: Runtime, linked_runtime: Runtime) -> bool:
    """Return whether `runtime`'s conda packages satisfy a binary linked to `linked_runtime`."""
    return runtime is linked_runtime or linked_runtime.family in runtime.compatible_families


@dataclass(frozen=True)
class RuntimeRequirements:
    """What a package's direct and transitive requirements determine about the OpenMP runtime."""

    platform: str
    depends: tuple[str, ...]  # the direct ones, then the transitive ones that force a runtime
    constrains: tuple[str, ...]

    def provides(self, linked_runtime: Runtime | None = None) -> bool:
        """Return whether a binary linked to `linked_runtime` will find it. None means any."""
        return any(self._does_spec_provide(spec, linked_runtime) for spec in self.depends)

    def _does_spec_provide(self, match_spec: str, linked_runtime: Runtime | None) -> bool:
        name = parse_package_name(match_spec)
        runtime = find_required_runtime(match_spec, self.platform)
        if not linked_runtime:
            return name == MUTEX_PACKAGE or runtime is not None
        if linked_runtime.is_compiler_default and linked_runtime.mutex_build:
            # Every build of the mutex provides this soname. Another runtime's package does not.
            if name == MUTEX_PACKAGE:
                return True
            if runtime and name == runtime.package:
                return runtime is linked_runtime
        return runtime is not None and _can_substitute(runtime, linked_runtime)

    @property
    def enforces_single_runtime(self) -> bool:
        """Whether every package in the environment must use the same runtime.

        On Linux, a runtime's package does not enforce that, because the mutex can install another.
        """
        is_linux = self.platform in LINUX_PLATFORMS
        for match_spec in self._binding_specs:
            runtime = find_required_runtime(match_spec, self.platform)
            if runtime and not (is_linux and parse_package_name(match_spec) == runtime.package):
                return True
        return False

    @property
    def forced_runtimes(self) -> dict[Runtime, str]:
        """Each forced runtime, with the first match spec that forces it. Two are a conflict."""
        specs_by_runtime: dict[Runtime, str] = {}
        for match_spec in self._binding_specs:
            if runtime := find_forced_runtime(match_spec, self.platform):
                specs_by_runtime.setdefault(runtime, match_spec)
        return specs_by_runtime

    def choose_runtime_to_pin(
        self, linked_runtime: Runtime | None = None, preferred: Runtime | None = None
    ) -> Runtime | None:
        """Return the runtime whose pins fix the package and leave it installable.

        Return None if the requirements force a runtime that cannot replace `linked_runtime`, so
        that the package must be rebuilt. Ties go to `preferred`, or else to `linked_runtime`.
        """
        available = [runtime for runtime in OPENMP_RUNTIMES if self.platform in runtime.platforms]
        candidates = [
            runtime
            for runtime in self.forced_runtimes or available
            if not linked_runtime or _can_substitute(runtime, linked_runtime)
        ]
        dependency_names = set(map(parse_package_name, self.depends))
        constrained = {find_required_runtime(spec, self.platform) for spec in self.constrains}

        def compute_penalty(runtime: Runtime) -> tuple[bool, bool, bool, int]:
            restricts_dependency = any(
                parse_package_name(spec) in dependency_names for spec in runtime.extra_constraints
            )
            is_preferred = runtime is (preferred or linked_runtime)
            return restricts_dependency, runtime not in constrained, not is_preferred, runtime.rank

        return min(candidates, key=compute_penalty, default=None)

    @property
    def _binding_specs(self) -> list[str]:
        """The dependencies, and the constraints on the mutex."""
        on_mutex = (spec for spec in self.constrains if parse_package_name(spec) == MUTEX_PACKAGE)
        return [*self.depends, *on_mutex]


def analyze_runtime_requirements(
    depends: Iterable[str],
    platform: str,
    *,
    constrains: Iterable[str] = (),
    get_dependencies: Callable[[str], Iterable[str]] = lambda match_spec: (),
) -> RuntimeRequirements:
    """Collect the requirements of a package that affect its OpenMP runtime.

    `get_dependencies` returns the dependencies of the sibling or installed package that a match
    spec selects. A transitive dependency counts only if it forces a runtime. libgcc's does not,
    because it accepts any build of the mutex.
    """
    direct_specs = list(dict.fromkeys(depends))
    queue, seen = list(direct_specs), set(direct_specs)
    for match_spec in queue:  # breadth-first: the list grows during the loop
        if parse_package_name(match_spec) == MUTEX_PACKAGE:
            continue  # only the match spec counts, because the installed build can be replaced
        for dependency in get_dependencies(match_spec):
            if dependency not in seen:
                seen.add(dependency)
                queue.append(dependency)
    inherited = (spec for spec in queue[len(direct_specs) :] if find_forced_runtime(spec, platform))
    # `NAME <0a0` excludes a package, and does not request it.
    constraints = tuple(spec for spec in constrains if "<0a0" not in spec)
    return RuntimeRequirements(platform, (*direct_specs, *inherited), constraints)


def find_missing_pins(expected: Pins, depends: Iterable[str], constrains: Iterable[str]) -> Pins:
    """Return the pins in `expected` that a library's `depends` and `constrains` omit."""
    return Pins(
        depends=_find_missing_specs(expected.depends, depends),
        constrains=_find_missing_specs(expected.constrains, constrains),
    )


def _find_missing_specs(expected: Iterable[str], actual: Iterable[str]) -> tuple[str, ...]:
    actual_tokens = [spec.split() for spec in actual]
    return tuple(
        spec
        for spec in expected
        if not any(_is_same_or_narrower(tokens, spec.split()) for tokens in actual_tokens)
    )


def _is_same_or_narrower(actual_tokens: list[str], expected_tokens: list[str]) -> bool:
    """A builder may narrow a match spec, as in `libgomp >=14` for `libgomp`."""
    pairs = zip(expected_tokens, actual_tokens, strict=False)
    is_long_enough = len(actual_tokens) >= len(expected_tokens)
    return is_long_enough and all(expected in ("*", actual) for expected, actual in pairs)
