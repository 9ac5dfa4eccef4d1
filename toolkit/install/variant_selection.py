"""Select the variant that permits the newest versions of the requested packages."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from toolkit.conda.errors import UnsatisfiableError
from toolkit.conda.records import MatchSpec, RepoDataRecord
from toolkit.core.errors import InputError
from toolkit.install.environment import InstalledEnvironment
from toolkit.install.previous_requests import PreviousRequests
from toolkit.install.request import InstallRequest
from toolkit.install.runtime_conflicts import describe_runtime_conflict, find_runtime_conflicts
from toolkit.install.solver import ChannelSolver, Solution, collect_dependencies
from toolkit.install.unmet_requirements import describe_unmet_requirements
from toolkit.model.blas import NOBLAS
from toolkit.model.build_string import BuildString
from toolkit.model.packages import RUNTIME_PACKAGES, is_managed_package, is_onednn_package
from toolkit.model.variant import ONEDNN_PACKAGE, Variant, list_variants

_MAX_SOLVER_MESSAGE_LINES = 12
_MAX_SOLVER_LINE_LENGTH = 200


@dataclass(frozen=True)
class VariantSelection:
    variant: Variant
    solution: Solution
    requested_specs: tuple[MatchSpec, ...]  # to write to the history
    notes: tuple[str, ...] = ()


def select_variant(
    request: InstallRequest, solver: ChannelSolver, environment: InstalledEnvironment
) -> VariantSelection:
    """Solve `request` with the best variant, or raise an `InputError` that suggests another."""
    request = replace(request, specs=tuple(map(solver.resolve_channel, request.specs)))
    selection = _VariantSelector(request, solver, environment).select()
    solver.reject_public_substitutes(selection.solution)
    return selection


class _VariantSelector:
    """Compares each variant's solution with the baseline, which is solved with no variant.

    A solve with `allow_older` accepts older versions of the requested packages than the baseline's.
    """

    def __init__(
        self, request: InstallRequest, solver: ChannelSolver, environment: InstalledEnvironment
    ) -> None:
        self._request, self._solver, self._environment = request, solver, environment
        self._channel = solver.private_channel
        self._previous_requests = PreviousRequests(request, self._channel, environment)
        self._locked_records = [
            record
            for name, record in environment.records.items()
            if not is_managed_package(name, str(record.build)) and name not in request.package_names
        ]
        # A runtime stays only if it is a dependency or was requested. Other packages always stay.
        preserving_specs = [
            _create_no_downgrade_spec(record)
            for record in self._locked_records
            if record.name.normalized not in RUNTIME_PACKAGES
        ]
        self._specs = [*request.specs, *self._previous_requests.other_specs, *preserving_specs]
        self._third_party_specs = [
            spec for spec in self._specs if not is_managed_package(spec.name.normalized)
        ]
        self._third_party_names = [
            name for name in request.package_names if not is_managed_package(name)
        ]
        self._result_cache: dict[tuple[Variant, bool], VariantSelection | UnsatisfiableError] = {}
        self._baseline: Solution = {}

    def select(self) -> VariantSelection:
        candidates = self._list_candidates()
        preferred_variant = candidates[0]
        self._baseline = self._solve_baseline()
        channel_notes = self._describe_channel_limits()
        notes = []
        if selection := self._find_solvable(candidates, allow_older=False):
            if selection.variant != preferred_variant:
                reason = self._describe_conflict(preferred_variant, selection.solution)
                reason = reason or f"{preferred_variant.name} is a worse match for the request"
                notes.append(f"selected {selection.variant.name}: {reason}.")
        elif selection := self._find_solvable(candidates, allow_older=True):
            notes.append(self._describe_variant_limits(selection, bool(channel_notes)))
        else:
            raise self._create_conflict_error(preferred_variant)
        notes += channel_notes
        notes += self._previous_requests.describe_rollback(
            selection.variant, selection.solution[ONEDNN_PACKAGE]
        )
        return replace(selection, notes=tuple(notes))

    def _list_candidates(self) -> list[Variant]:
        """Return the published variants that the flags permit, with the installed one first."""
        request = self._request
        variants = list(request.variants)
        if installed_variant := self._environment.get_variant(request.platform):
            if not request.is_blas_explicit:
                variants[:0] = [replace(other, blas=installed_variant.blas) for other in variants]
            if not request.is_variant_explicit:
                variants.insert(0, installed_variant)
            variants.sort(key=lambda variant: variant != installed_variant)
        records = self._channel.list_records(ONEDNN_PACKAGE)
        candidates = [
            variant
            for variant in dict.fromkeys(variants)
            if any(map(request.get_onednn_spec(variant).matches, records))
        ]
        if candidates:
            return candidates
        if published_variants := self._channel.list_variants():
            versions = ", ".join(map(str, sorted({record.version for record in records})))
            names = ", ".join(f"{variant.name} ({variant.flags})" for variant in published_variants)
            advice = f"It has {versions}: {names}."
        else:
            advice = "Publish one with `toolkit publish`."
        raise InputError(
            f"{self._channel.url} has no {request.get_onednn_spec(request.variants[0])} for "
            f"{request.platform}, and a public package is never substituted for it. {advice}"
        )

    def _solve(self, specs: Sequence[MatchSpec], *, public_first: bool = False) -> Solution:
        return self._solver.solve(
            specs, self._environment.pins, self._locked_records, public_first=public_first
        )

    def _solve_baseline(self) -> Solution:
        try:
            return self._solve(self._third_party_specs) if self._third_party_names else {}
        except UnsatisfiableError as error:
            if channel_notes := self._describe_channel_limits():
                raise InputError(" ".join(channel_notes)) from None
            raise InputError(
                "the request is unsatisfiable with any oneDNN variant."
                f"{self._format_environment_hint()}\n{_truncate_solver_message(str(error))}"
            ) from None

    def _get_newest_records(self) -> Solution:
        """Return the baseline's records of the requested third-party packages."""
        baseline = self._baseline
        return {name: baseline[name] for name in self._third_party_names if name in baseline}

    def _solve_variant(
        self, variant: Variant, *, allow_older: bool
    ) -> VariantSelection | UnsatisfiableError:
        newest_records = {} if allow_older else self._get_newest_records()
        cache_key = variant, bool(newest_records)
        if cache_key not in self._result_cache:
            onednn_specs = [
                self._request.get_onednn_spec(variant),
                *self._previous_requests.get_rollback_specs(variant),
            ]
            min_version_specs = [
                MatchSpec(f"{name} >={record.version}") for name, record in newest_records.items()
            ]
            requested_specs = (
                *onednn_specs,
                *self._previous_requests.reset_specs,
                *self._request.specs,
            )
            try:
                specs = [*onednn_specs, *min_version_specs, *self._specs]
                solution = self._solve_with_newest_onednn(variant, specs)
                self._result_cache[cache_key] = VariantSelection(variant, solution, requested_specs)
            except UnsatisfiableError as error:
                self._result_cache[cache_key] = error
        return self._result_cache[cache_key]

    def _solve_with_newest_onednn(self, variant: Variant, specs: list[MatchSpec]) -> Solution:
        """Solve again if the solver skipped a newer prebuilt package.

        The prebuilt packages of toolkit 0.2.0 have track_features, so it prefers any source build.
        """
        solution = self._solve(specs)
        onednn_spec = self._request.get_onednn_spec(variant)
        prebuilt_versions = [
            record.version
            for record in filter(onednn_spec.matches, self._channel.list_records(ONEDNN_PACKAGE))
            if BuildString(str(record.build)).is_prebuilt
        ]
        if prebuilt_versions and max(prebuilt_versions) > solution[ONEDNN_PACKAGE].version:
            min_version_spec = MatchSpec(f"{ONEDNN_PACKAGE} >={max(prebuilt_versions)}")
            with contextlib.suppress(UnsatisfiableError):
                return self._solve([*specs, min_version_spec])
        return solution

    def _find_solvable(
        self, variants: Iterable[Variant], *, allow_older: bool
    ) -> VariantSelection | None:
        """Return the selection for the first of `variants` that has a solution."""
        results = (self._solve_variant(variant, allow_older=allow_older) for variant in variants)
        return next((result for result in results if isinstance(result, VariantSelection)), None)

    def _find_alternative(self, variant: Variant, *, allow_older: bool) -> VariantSelection | None:
        """Return another published variant that has a solution, preferably with the same BLAS."""
        alternatives = [other for other in self._channel.list_variants() if other != variant]
        alternatives.sort(key=lambda other: other.blas is not variant.blas)
        return self._find_solvable(alternatives, allow_older=allow_older)

    def _find_unpublished_variant(self, solution: Solution) -> Variant | None:
        """Return a variant without BLAS that is compatible with `solution` but not published."""
        published_variants = self._channel.list_variants()
        for variant in list_variants(self._request.platform):
            is_candidate = variant.blas is NOBLAS and variant not in published_variants
            if is_candidate and not find_runtime_conflicts(variant, solution):
                return variant
        return None

    def _describe_conflict(self, variant: Variant, solution: Solution) -> str | None:
        return describe_runtime_conflict(variant, solution, self._request.package_names)

    def _describe_channel_limits(self) -> list[str]:
        """Return a note on each package whose newest version requires an unpublished oneDNN."""
        names = [name for name in self._third_party_names if not self._channel.list_records(name)]
        if not names:
            return []
        try:
            public_solution = self._solve(self._third_party_specs, public_first=True)
        except UnsatisfiableError:
            return []
        notes = []
        for name in names:
            record, public_record = self._baseline.get(name), public_solution.get(name)
            if not public_record or (record and record.version >= public_record.version):
                continue
            if not (advice := describe_unmet_requirements(name, public_solution, self._channel)):
                continue
            effect = f"limits {name} to {record.version}" if record else f"excludes {name}"
            notes.append(f"the channel's oneDNN {effect}: {name} {public_record.version} {advice}")
            if record and not any(
                map(is_onednn_package, collect_dependencies([name], self._baseline))
            ):
                notes.append(f"{name} {record.version} will not use the channel's oneDNN.")
        return notes

    def _describe_variant_limits(
        self, selection: VariantSelection, has_channel_limits: bool
    ) -> str:
        """Return a note on the packages that are older in `selection` than in the baseline."""
        variant, solution = selection.variant, selection.solution
        limits = [
            f"{name} to {solution[name].version} ({newest_record.version} is available)"
            for name, newest_record in self._get_newest_records().items()
            if solution[name].version < newest_record.version
        ]
        if alternative := self._find_alternative(variant, allow_older=False):
            effect = (
                "gets the newest versions that the channel allows"
                if has_channel_limits
                else "limits no package"
            )
            advice = f" {alternative.variant.flags} {effect}."
        elif find_runtime_conflicts(variant, self._baseline) and (
            unpublished_variant := self._find_unpublished_variant(self._baseline)
        ):
            advice = f" {_format_build_advice(unpublished_variant)}"
            advice += self._previous_requests.format_hint()
        else:
            advice = self._previous_requests.format_hint()
        return f"{variant.name} limits {', '.join(limits)}.{advice}"

    def _create_conflict_error(self, variant: Variant) -> InputError:
        alternative = self._find_alternative(variant, allow_older=False)
        alternative = alternative or self._find_alternative(variant, allow_older=True)
        try:
            solution = alternative.solution if alternative else self._solve(self._specs)
        except UnsatisfiableError:
            solution = {}
        reason = self._describe_conflict(variant, solution)
        if alternative:
            advice = f"{alternative.variant.name} works: use {alternative.variant.flags}."
            advice += self._previous_requests.format_hint()
        elif reason and (unpublished_variant := self._find_unpublished_variant(solution)):
            advice = _format_build_advice(unpublished_variant)
        else:
            advice = f"No variant in the channel works.{self._format_environment_hint()}"
        details = ""
        if not reason:
            reason = "it conflicts with the request"
            solver_error = self._solve_variant(variant, allow_older=True)
            details = f"\n{_truncate_solver_message(str(solver_error))}"
        return InputError(
            f"cannot install {variant.name}: {reason}. {advice} Nothing was changed.{details}"
        )

    def _format_environment_hint(self) -> str:
        hint = " Installed packages are not downgraded unless you name them, and pins still apply."
        return (hint if self._locked_records else "") + self._previous_requests.format_hint()


def _format_build_advice(variant: Variant) -> str:
    return f"{variant.name} is compatible, but is not published: build it ({variant.flags})."


def _truncate_solver_message(message: str) -> str:
    """The solver's explanation can be thousands of lines long."""
    lines = message.splitlines()[:_MAX_SOLVER_MESSAGE_LINES]
    return "\n".join(line[:_MAX_SOLVER_LINE_LENGTH] for line in lines)


def _create_no_downgrade_spec(record: RepoDataRecord) -> MatchSpec:
    """Python also stays in its minor version series, or it would not find pip's packages."""
    spec = f"{record.name.normalized} >={record.version}"
    if record.name.normalized == "python":
        spec += f",{'.'.join(str(record.version).split('.')[:2])}.*"
    return MatchSpec(spec)
