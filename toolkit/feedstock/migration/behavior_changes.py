"""Describe how a new recipe changes the packages, in sentences for a pull request.

Most changes are found by comparing the rendered outputs of the old and the new recipe.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from toolkit.core.redaction import redact_secrets
from toolkit.feedstock.migration import variant_config
from toolkit.feedstock.migration.existing_recipe import ExistingRecipe
from toolkit.feedstock.parsing.outputs import RenderedOutput
from toolkit.feedstock.repository.file_tree import Tree
from toolkit.feedstock.repository.layout import FORGE_CONFIG_FILE, VARIANT_FILES, FeedstockLayout
from toolkit.feedstock.repository.text_files import normalize_text, parse_yaml_mapping
from toolkit.model.build_spec import BuildPlan
from toolkit.model.build_string import BuildString
from toolkit.model.platforms import LINUX_PLATFORMS, MACOS_PLATFORMS, PLATFORMS
from toolkit.model.profiles import CONDA_FORGE_PROFILE, FULL_PROFILE
from toolkit.model.runtime_requirements import find_required_runtime, parse_package_name
from toolkit.model.runtimes import RUNTIMES
from toolkit.recipe.profiles.conda_forge import GLIBC_KEY

_COMMON_FEATURES = (
    "the include roots `include/onednn` and `include/mkldnn`, CMake and pkg-config files for "
    "each root, and the link name `libmkldnn`",
    "tests that compile and run consumers of each root, installed in `share/onednn/tests`",
)
# What each profile's scripts add to the packages. Rendering a recipe does not show this.
_FEATURES_BY_PROFILE = {
    None: (),
    CONDA_FORGE_PROFILE: _COMMON_FEATURES,
    FULL_PROFILE: (
        *_COMMON_FEATURES,
        "a static, hidden C++ runtime on Linux",
        "the ukernel API",
        "build metadata and an SBOM in each package",
        "each variant's rank in the build number of the index",
    ),
}
_CMAKE_OPTION_PATTERN = re.compile(r"-D((?:ONEDNN|DNNL|CMAKE)_\w+)(?::\w+)?=")
_STANDARD_CMAKE_OPTIONS = {
    "CMAKE_INSTALL_PREFIX", "CMAKE_PREFIX_PATH", "DNNL_CPU_RUNTIME", "DNNL_GPU_RUNTIME",
}  # fmt: skip
_THREADING_BY_BUILD_PREFIX = {
    prefix: runtime.threading
    for runtime in RUNTIMES
    for prefix in (runtime.name, runtime.selector_suffix)
    if prefix
}

_Outputs = Sequence[RenderedOutput]


class _BuildGroup(NamedTuple):
    platform: str
    threading: str


@dataclass(frozen=True)
class FeedstockState:
    """A feedstock before or after the change."""

    layout: FeedstockLayout
    tree: Tree
    outputs: _Outputs | None  # None if the recipe does not render

    def get_text(self, name: str) -> str:
        """Return the normalized text of a file, or "" if it does not exist."""
        file = self.tree.get(name)
        return normalize_text(file.content.decode(errors="replace")) if file else ""


def describe_behavior_changes(
    old: FeedstockState, new: FeedstockState, existing: ExistingRecipe, plan: BuildPlan
) -> list[str]:
    """`existing` was read from `old`, and the recipe of `new` was generated from `plan`."""
    sentences = list(_compare_source(existing, plan))
    if old.outputs is None or new.outputs is None:
        sentences.append(
            "A recipe does not render, so packages and dependencies were not compared."
        )
    else:
        sentences += _compare_packages(old.outputs, new.outputs)
    added, removed = _diff_items(
        _FEATURES_BY_PROFILE[existing.profile], _FEATURES_BY_PROFILE[plan.profile]
    )
    sentences += [f"Added: {feature}." for feature in added]
    sentences += [f"Removed: {feature}." for feature in removed]
    sentences += [*_compare_variant_keys(old, new), *_compare_forge_config(old, new)]
    return [redact_secrets(sentence) for sentence in sentences]


def _compare_source(existing: ExistingRecipe, plan: BuildPlan) -> Iterator[str]:
    release, options = plan.release, plan.options
    if existing.version != release.version:
        yield f"oneDNN changes from {existing.version} to {release.version}."
    if (existing.find_source_url(release.version) or release.archive_url) != release.archive_url:
        yield f"The source now comes from {release.archive_url}."
    if added := [patch.name for patch in options.patches if patch not in existing.patches.values()]:
        yield f"The source is now patched with {_format_code_list(added)}."
    added, removed = _diff_items(existing.cmake_args, options.cmake_args)
    if added:
        yield f"CMake now gets {_format_code_list(added)}."
    if removed:
        yield f"CMake no longer gets {_format_code_list(removed)}."
    if options.fast_build and not existing.uses_fast_build:
        yield (
            "The fast build is on: it uses a unity build, and a lower optimization level for code "
            "that runs once."
        )
    elif existing.uses_fast_build and not options.fast_build:
        yield "The fast build is off: each file is compiled with upstream's flags."


def _compare_packages(old_outputs: _Outputs, new_outputs: _Outputs) -> Iterator[str]:
    """Yield each change once. The subject of the sentence names the builds that it affects."""
    old_groups, new_groups = _group_packages(old_outputs), _group_packages(new_outputs)
    all_groups = list({**old_groups, **new_groups})
    groups_by_change: dict[tuple[int, str], list[_BuildGroup]] = {}
    for group in all_groups:
        old, new = old_groups.get(group, []), new_groups.get(group, [])
        comparisons = _OUTPUT_COMPARISONS if old and new else (_compare_names,)
        for index, compare in enumerate(comparisons):
            for predicate in compare(old, new):
                groups_by_change.setdefault((index, predicate), []).append(group)
    for (_, predicate), groups in sorted(groups_by_change.items(), key=lambda item: item[0][0]):
        yield f"{_describe_groups(groups, all_groups)} {predicate}."


def _group_packages(outputs: _Outputs) -> dict[_BuildGroup, list[RenderedOutput]]:
    groups: dict[_BuildGroup, list[RenderedOutput]] = {}
    for output in outputs:
        if output.is_package:
            prefix = BuildString(output.build_string).runtime_name
            group = _BuildGroup(output.platform, _THREADING_BY_BUILD_PREFIX.get(prefix, "omp"))
            groups.setdefault(group, []).append(output)
    return groups


def _describe_groups(groups: Sequence[_BuildGroup], all_groups: Sequence[_BuildGroup]) -> str:
    """Return a short noun phrase for `groups`, such as `The tbb and seq builds on linux-64`."""
    platforms = {group.platform for group in groups}
    models = list(dict.fromkeys(group.threading for group in groups))

    def matches_exactly(platforms: Collection[str], models: Collection[str]) -> bool:
        return set(groups) == {
            group
            for group in all_groups
            if group.platform in platforms and group.threading in models
        }

    if set(groups) == set(all_groups):
        return "All builds"
    subject = f"The {_format_list(models)} builds"
    if matches_exactly(PLATFORMS, models):
        return subject
    if matches_exactly(platforms, {group.threading for group in all_groups}):
        subject = "All builds"
    if matches_exactly(platforms, models):
        return f"{subject} on {_format_list(_summarize_platforms(platforms))}"
    descriptions = (f"{group.threading} on {group.platform}" for group in groups)
    return f"The builds for {_format_list(descriptions)}"


def _summarize_platforms(platforms: Collection[str]) -> list[str]:
    """Return `platforms`, with the name of an operating system instead of all its platforms."""
    labels = {platform: platform for platform in PLATFORMS if platform in platforms}
    for system_name, system_platforms in ("Linux", LINUX_PLATFORMS), ("macOS", MACOS_PLATFORMS):
        if set(system_platforms) <= labels.keys():
            labels |= dict.fromkeys(system_platforms, system_name)
    return list(dict.fromkeys(labels.values()))


def _compare_names(old: _Outputs, new: _Outputs) -> Iterator[str]:
    added, removed = _diff_outputs(old, new, lambda output: [output.name])
    if removed:
        yield f"no longer produce {_format_code_list(removed)}"
    if added:
        yield (
            f"now produce {_format_code_list(added)}. On conda-forge, a new output name must "
            "first be allowed"
        )


def _compare_build_strings(old: _Outputs, new: _Outputs) -> Iterator[str]:
    old_prefixes, new_prefixes = (
        [f"{BuildString(output.build_string).prefix}_" for output in outputs]
        for outputs in (old, new)
    )
    added, removed = _diff_items(old_prefixes, new_prefixes)
    obsolete_patterns = [
        f"{prefix}*"
        for prefix in removed
        if prefix != "_" and not any(other.startswith(prefix) for other in new_prefixes)
    ]
    if added:
        predicate = f"now have build strings that start with {_format_code_list(added)}"
        if obsolete_patterns:
            patterns = _format_code_list(obsolete_patterns)
            predicate += f", so a spec with {patterns} matches only older builds"
        yield predicate
    elif obsolete_patterns:
        yield f"no longer include {_format_code_list(obsolete_patterns)}"


def _compare_run_requirements(old: _Outputs, new: _Outputs) -> Iterator[str]:
    output_names = {output.name for output in (*old, *new)}

    def filter_external(specs: Iterable[str]) -> list[str]:
        return [spec for spec in specs if parse_package_name(spec) not in output_names]

    added, removed = _diff_outputs(old, new, lambda output: filter_external(output.run))
    if added:
        predicate = f"now depend on {_format_code_list(added)}"
        platform = new[0].platform
        if any(_has_build_string(spec) and find_required_runtime(spec, platform) for spec in added):
            predicate += ", so every package in the environment uses that OpenMP runtime"
        yield predicate
    if removed:
        yield f"no longer depend on {_format_code_list(removed)}"
    added, removed = _diff_outputs(old, new, lambda output: filter_external(output.constrains))
    if added:
        yield f"now constrain {_format_code_list(added)}"
    if removed:
        yield f"no longer constrain {_format_code_list(removed)}"


def _compare_run_exports(old: _Outputs, new: _Outputs) -> Iterator[str]:
    def exports_build_string(outputs: _Outputs) -> bool:
        return any(_has_build_string(spec) for output in outputs for spec in output.run_exports)

    added, removed = _diff_outputs(
        old, new, lambda output: map(parse_package_name, output.run_exports)
    )
    if added:
        suffix = f", instead of {_format_code_list(removed)}" if removed else ""
        yield f"now export a dependency on {_format_code_list(added)}{suffix}"
    if exports_build_string(new) and not exports_build_string(old):
        yield (
            "now name their runtime in `run_exports`. A package that is built on one of them "
            "cannot be installed together with a package that selects another runtime"
        )


def _compare_toolchain(old: _Outputs, new: _Outputs) -> Iterator[str]:
    system_label = "for glibc" if new[0].platform in LINUX_PLATFORMS else "for system version"
    for key, label in (GLIBC_KEY, system_label), ("cxx_compiler_version", "with compiler version"):
        old_values, new_values = (
            sorted({output.variant[key] for output in outputs if key in output.variant})
            for outputs in (old, new)
        )
        if old_values and new_values and old_values != new_values:
            old_text, new_text = _format_list(old_values), _format_list(new_values)
            yield f"are now built {label} {new_text}, not {old_text}"
    output_names = {output.name for output in (*old, *new)}

    def list_build_dependencies(output: RenderedOutput) -> list[str]:
        names = map(parse_package_name, (*output.build, *output.host))
        return [name for name in names if name not in output_names]

    added, removed = _diff_outputs(old, new, list_build_dependencies)
    if added:
        yield f"are now built with {_format_code_list(added)}"
    if removed:
        yield f"are no longer built with {_format_code_list(removed)}"


def _compare_scripts(old: _Outputs, new: _Outputs) -> Iterator[str]:
    def strip_comments(output: RenderedOutput) -> str:
        return re.sub(r"(?m)(^|\s)(#|::).*", "", output.script.text)

    def list_cmake_options(output: RenderedOutput) -> list[str]:
        options = set(_CMAKE_OPTION_PATTERN.findall(strip_comments(output)))
        return sorted(options - _STANDARD_CMAKE_OPTIONS)

    added, removed = _diff_outputs(
        old, new, lambda output: re.findall(r"\bctest\b", strip_comments(output))
    )
    if added or removed:
        yield f"{'now' if added else 'no longer'} run upstream's tests"
    added, removed = _diff_outputs(old, new, list_cmake_options)
    if added:
        yield f"have a script that now sets {_format_code_list(added)} where needed"
    if removed:
        yield f"have a script that no longer sets {_format_code_list(removed)}"


# Each takes the old and the new outputs of one group, and yields predicates for "The builds ...".
_OUTPUT_COMPARISONS = (
    _compare_names,
    _compare_build_strings,
    _compare_run_requirements,
    _compare_run_exports,
    _compare_toolchain,
    _compare_scripts,
)


def _compare_variant_keys(old: FeedstockState, new: FeedstockState) -> Iterator[str]:
    old_text, new_text = (
        "\n".join(
            state.get_text(f"{state.layout.recipe_directory}/{name}") for name in VARIANT_FILES
        )
        for state in (old, new)
    )
    _, removed = _diff_items(
        variant_config.find_custom_blocks(old_text), variant_config.split_blocks(new_text)
    )
    if removed:
        yield f"The variant file no longer sets {_format_code_list(removed)}."


def _compare_forge_config(old: FeedstockState, new: FeedstockState) -> Iterator[str]:
    def read_settings(state: FeedstockState) -> dict[str, Any]:
        config = parse_yaml_mapping(state.get_text(FORGE_CONFIG_FILE), Path(FORGE_CONFIG_FILE))
        return dict(_flatten_settings(config))

    old_settings = read_settings(old)
    changed = [
        f"{key}: {value}"
        for key, value in read_settings(new).items()
        if old_settings.get(key) != value
    ]
    if changed:
        yield f"{FORGE_CONFIG_FILE} now has {_format_code_list(changed)}."


def _flatten_settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten_settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _has_build_string(match_spec: str) -> bool:
    return len(match_spec.split()) > 2


def _diff_outputs(
    old: _Outputs, new: _Outputs, get_items: Callable[[RenderedOutput], Iterable[str]]
) -> tuple[list[str], list[str]]:
    return _diff_items(
        [item for output in old for item in get_items(output)],
        [item for output in new for item in get_items(output)],
    )


def _diff_items(old: Collection[str], new: Collection[str]) -> tuple[list[str], list[str]]:
    """Return the added items and the removed items, in order and without duplicates."""
    added = [item for item in dict.fromkeys(new) if item not in old]
    return added, [item for item in dict.fromkeys(old) if item not in new]


def _format_code_list(items: Iterable[str]) -> str:
    return _format_list(f"`{item}`" for item in items)


def _format_list(items: Iterable[str]) -> str:
    *leading_items, last_item = items
    return f"{', '.join(leading_items)} and {last_item}" if leading_items else last_item
