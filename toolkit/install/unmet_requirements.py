"""Find the oneDNN variant or release that a package requires and the private channel is missing."""

from toolkit.conda.records import MatchSpec
from toolkit.conda.spec_patterns import compile_pattern
from toolkit.install.private_channel import PrivateChannel
from toolkit.install.runtime_conflicts import find_runtime_conflicts
from toolkit.install.solver import Solution, collect_dependencies
from toolkit.model.build_string import BuildString
from toolkit.model.packages import is_managed_package, is_onednn_package
from toolkit.model.variant import (
    LIBRARY_PACKAGE,
    ONEDNN_PACKAGE,
    Variant,
    find_variant_for_build,
    list_variants,
)


def describe_unmet_requirements(
    name: str, solution: Solution, channel: PrivateChannel
) -> str | None:
    """Return what the package `name` requires of oneDNN, and what to publish.

    Return None if one build in `channel` satisfies every requirement.
    """
    requirements = _list_onednn_requirements(name, solution)
    providers = [_find_providers(spec, channel) for spec in requirements]
    if not requirements or set.intersection(*providers):
        return None
    unmet_specs = [spec for spec, builds in zip(requirements, providers, strict=True) if not builds]
    summary = f"requires {' and '.join(map(str, unmet_specs or requirements))}."
    all_variants = list_variants(channel.platform)
    variants = [
        variant
        for variant in all_variants
        if all(_can_provide(variant, spec) for spec in requirements)
    ]
    if not variants:
        return f"{summary} No variant provides that."
    if len(variants) == len(all_variants):
        return (
            f"{summary} Any variant can provide that: publish such a release, for example from "
            "toolkit build --prebuilt."
        )
    best_variant = min(
        variants,
        key=lambda variant: (bool(find_runtime_conflicts(variant, solution)), variant.rank),
    )
    versions = dict.fromkeys(
        str(spec.version) for spec in requirements if spec.version not in (None, "*")
    )
    release = f" of a release {' and '.join(versions)}" if versions else ""
    return (
        f"{summary} Publish {best_variant.name}{release}, from toolkit build {best_variant.flags}."
    )


def _list_onednn_requirements(name: str, solution: Solution) -> list[MatchSpec]:
    """Return the specs on oneDNN of the package `name` and of its third-party dependencies."""
    dependencies = dict.fromkeys(
        dependency
        for dependent in sorted(collect_dependencies([name], solution))
        if not is_managed_package(dependent)
        for dependency in solution[dependent].depends
    )
    specs = map(MatchSpec, dependencies)
    return [spec for spec in specs if is_onednn_package(spec.name.normalized)]


def _find_providers(spec: MatchSpec, channel: PrivateChannel) -> set[tuple[str, Variant | None]]:
    """Return the version and the variant of each private build that matches `spec`."""
    return {
        (str(record.version), find_variant_for_build(str(record.build), channel.platform))
        for record in filter(spec.matches, channel.list_records(spec.name.normalized))
    }


def _can_provide(variant: Variant, spec: MatchSpec) -> bool:
    """Return whether some release of `variant` would match `spec`."""
    if spec.name.normalized not in (ONEDNN_PACKAGE, LIBRARY_PACKAGE, variant.selector_package):
        return False
    build_pattern = spec.build or "*"
    sample_build = str(BuildString.from_parts(variant.name))
    return BuildString(build_pattern).has_prefix(variant.name) or bool(
        compile_pattern(build_pattern).match(sample_build)
    )
