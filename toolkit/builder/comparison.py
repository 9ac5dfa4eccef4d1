"""`build --like`: compare the packages of a repeated build with the original ones."""

import contextlib
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from toolkit.artifacts import CondaPackage, CorruptArtifactError
from toolkit.artifacts.build_metadata import read_build_spec
from toolkit.core.filesystem import compute_sha256
from toolkit.core.formatting import format_truncated_list
from toolkit.model.build_spec import BuildSpec
from toolkit.model.build_string import format_build_pattern
from toolkit.model.profiles import FULL_PROFILE
from toolkit.model.variant import RECIPE_REVISION
from toolkit.recipe.profiles.full import SPEC_KEY

_MAX_LISTED_PATHS = 5


@dataclass(frozen=True)
class ComparisonResult:
    package: str
    same_spec: bool  # false if a flag, or another recipe revision, changed the build
    same: bool  # whether every file has the same content
    same_bytes: bool
    compared: list[str]
    differences: list[str]


def compare_builds(
    original: CondaPackage,
    original_spec: BuildSpec,
    new_specs: Sequence[BuildSpec],
    new_paths: Sequence[Path],
    *,
    used_stored_recipe: bool = False,
) -> ComparisonResult:
    """Compare each of `new_paths` with its counterpart in the directory of `original`."""
    if original_spec not in new_specs:
        new_values, old_values = new_specs[0].to_json(), original_spec.to_json()
        changes = [f"{key} was changed" for key in new_values if new_values[key] != old_values[key]]
        return ComparisonResult(str(original.path), False, False, False, [], changes)
    if used_stored_recipe:
        # Dependency packages, such as mklml, were built with today's recipes.
        new_paths = [path for path in new_paths if _read_spec(path) == original_spec]
    elif original_spec.profile == FULL_PROFILE and (
        read_recipe_revision(original) != RECIPE_REVISION
    ):
        return _compare_across_revisions(original, original_spec, new_paths)
    return _compare_packages(original, original_spec, new_paths)


def read_recipe_revision(package: CondaPackage) -> int:
    """Return the suffix of the spec digest in the build string's hash input, or else 1."""
    for member in package.iter_metadata_members():
        if member.path == "info/hash_input.json":
            pattern = rf'"{SPEC_KEY}": *"s[0-9a-f]+r([0-9]{{1,9}})"'
            if match := re.search(pattern.encode(), member.read()):
                return int(match[1])
    return 1


def _compare_packages(
    original: CondaPackage, spec: BuildSpec, new_paths: Sequence[Path]
) -> ComparisonResult:
    original_paths = {}
    for new_path in new_paths:
        if new_path.match(_format_file_pattern(original.package.name, spec)):
            original_paths[new_path] = original.path
        elif (sibling_path := original.path.with_name(new_path.name)).is_file():
            original_paths[new_path] = sibling_path
    has_same_bytes, differences = True, []
    for new_path, old_path in original_paths.items():
        if compute_sha256(new_path) != compute_sha256(old_path):
            has_same_bytes = False
            if paths := _list_differing_paths(CondaPackage(new_path), CondaPackage(old_path)):
                differences.append(_format_difference(new_path, paths))
    compared_names = [path.name for path in original_paths]
    return ComparisonResult(
        str(original.path), True, not differences, has_same_bytes, compared_names, differences
    )


def _compare_across_revisions(
    original: CondaPackage, spec: BuildSpec, new_paths: Sequence[Path]
) -> ComparisonResult:
    """Compare only headers and compiled code: names, metadata and link flags follow the recipe."""
    # The recipe edits a prebuilt library, so its bytes depend on the revision too.
    stable_prefixes = ("include/",) if spec.prebuilt else ("include/", "lib/lib")
    compared_names, differences = [], []
    for new_path in new_paths:
        new_package = CondaPackage(new_path)
        if read_build_spec(new_package) != spec:
            continue
        if old_package := _find_sibling(original, spec, new_package.package.name):
            compared_names.append(new_path.name)
            differing_paths = _list_differing_paths(new_package, old_package)
            if paths := [path for path in differing_paths if path.startswith(stable_prefixes)]:
                differences.append(_format_difference(new_path, paths))
    if differences:
        return ComparisonResult(str(original.path), True, False, False, compared_names, differences)
    revision = read_recipe_revision(original)
    change = f"the recipe was changed from revision {revision} to {RECIPE_REVISION}"
    return ComparisonResult(str(original.path), False, False, False, compared_names, [change])


def _find_sibling(original: CondaPackage, spec: BuildSpec, name: str) -> CondaPackage | None:
    """Return the package `name` with the build spec, revision and directory of `original`."""
    if name == original.package.name:
        return original
    expected_identity = spec, read_recipe_revision(original)
    for path in sorted(original.path.parent.glob(_format_file_pattern(name, spec))):
        with contextlib.suppress(CorruptArtifactError):
            sibling = CondaPackage(path)
            if (read_build_spec(sibling), read_recipe_revision(sibling)) == expected_identity:
                return sibling
    return None


def _format_file_pattern(package_name: str, spec: BuildSpec) -> str:
    assert spec.variant
    return f"{package_name}-{spec.version}-{format_build_pattern(spec.variant)}.conda"


def _read_spec(path: Path) -> BuildSpec | None:
    return read_build_spec(CondaPackage(path))


def _format_difference(package_path: Path, paths: Sequence[str]) -> str:
    return f"{package_path.name} differs in {format_truncated_list(paths, _MAX_LISTED_PATHS)}"


def _list_differing_paths(first: CondaPackage, second: CondaPackage) -> list[str]:
    """Return the installed files that differ, and the keys of `index.json` that differ."""
    first_contents, second_contents = _summarize_contents(first), _summarize_contents(second)
    return sorted(
        name
        for name in first_contents | second_contents
        if first_contents.get(name) != second_contents.get(name)
    )


def _summarize_contents(package: CondaPackage) -> dict[str, object]:
    contents: dict[str, object] = {
        f"info/index.json ({key})": sorted(value) if isinstance(value, list) else value
        for key, value in package.index.items()
        if key != "timestamp"
    }
    for member in package.iter_members():
        if not member.path.startswith("info/"):
            contents[member.path] = (
                member.link_target or hashlib.sha256(member.read(member.size)).digest()
            )
    return contents
