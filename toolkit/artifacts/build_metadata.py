"""Read the `BuildSpec` and the SBOM of a package or wheel that the toolkit built."""

import re
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from toolkit.artifacts.archive import Archive
from toolkit.artifacts.conda_package import CondaPackage
from toolkit.artifacts.file_tree import CorruptArtifactError
from toolkit.artifacts.wheel import Wheel
from toolkit.core.formatting import format_version
from toolkit.model.build_spec import (
    BUILD_METADATA_DIRECTORY,
    INFERRED_SPEC_FORMAT,
    SBOM_FILE,
    SPEC_FILE,
    SPEC_FORMAT,
    BuildSpec,
)
from toolkit.model.build_string import BuildString
from toolkit.model.packages import is_onednn_package
from toolkit.model.platforms import get_wheel_platform
from toolkit.model.profiles import CONDA_FORGE_MARKER_FILE, CONDA_FORGE_PROFILE, FULL_PROFILE
from toolkit.model.release_series import RELEASE_SERIES
from toolkit.model.variant import Variant, find_variant, find_variant_for_build

_build_spec_cache: "WeakKeyDictionary[Archive, BuildSpec | None]" = WeakKeyDictionary()


def read_build_spec(archive: Archive) -> BuildSpec | None:
    """Return the stored build spec, or else the result of `infer_build_spec`.

    Return None for a third-party artifact. Raise `CorruptArtifactError` for an invalid spec.
    """
    if archive not in _build_spec_cache:
        raw_spec = _read_raw_spec(archive)
        _build_spec_cache[archive] = (
            infer_build_spec(archive) if raw_spec is None else _parse_build_spec(archive, raw_spec)
        )
    return _build_spec_cache[archive]


def read_variant(archive: Archive) -> Variant | None:
    """Return None for a third-party artifact, and for the wheels that all variants share."""
    build_spec = read_build_spec(archive)
    return build_spec.resolved_variant if build_spec else None


def read_sbom(package: CondaPackage) -> dict[str, Any] | None:
    return _read_metadata_file(package, SBOM_FILE)


def infer_build_spec(archive: Archive) -> BuildSpec | None:
    """Derive a build spec from the name and package metadata, which are all that installers use.

    The result has the format `INFERRED_SPEC_FORMAT`. It is None for a third-party artifact.
    """
    package, profile = archive.package, FULL_PROFILE
    cmake_args: tuple[str, ...] = ()
    if isinstance(archive, Wheel) and archive.kit:
        platform = get_wheel_platform(package.platforms)
        variant = find_variant(archive.kit.part, platform)
        version = re.sub(r"\.(post|dev).*", "", package.version)
        post_release = re.search(r"\.post(\d{1,9})", package.version)
        build_number = int(post_release[1]) if post_release else 0
    elif isinstance(archive, CondaPackage) and is_onednn_package(package.name):
        platform, version = package.platforms[0], package.version
        if not (variant := find_variant_for_build(package.build, platform)):
            return None
        build_number = BuildString(package.build).number
        if _has_path_suffix(archive, CONDA_FORGE_MARKER_FILE):
            profile, cmake_args = CONDA_FORGE_PROFILE, _read_recipe_cmake_args(archive)
    else:
        return None
    return BuildSpec(
        format=INFERRED_SPEC_FORMAT,
        variant=variant.name if variant else None,
        platform=platform,
        version=version,
        cmake_args=cmake_args,
        quick=archive.is_quick,
        glibc=format_version(package.min_glibc) if package.min_glibc else None,
        build_number=build_number,
        profile=profile,
        fast_build=profile == FULL_PROFILE,
    )


def _read_raw_spec(archive: Archive) -> object:
    if isinstance(archive, CondaPackage) and is_onednn_package(archive.package.name):
        return _read_metadata_file(archive, SPEC_FILE)
    return archive.kit.raw_spec if isinstance(archive, Wheel) and archive.kit else None


def _read_recipe_cmake_args(package: CondaPackage) -> tuple[str, ...]:
    """Each builder stores the recipe in `info/recipe`; conda-build uses its `parent` directory."""
    import msgspec

    raw_spec = package.read_info_json(f"recipe/{SPEC_FILE}")
    raw_spec = raw_spec or package.read_info_json(f"recipe/parent/{SPEC_FILE}")
    try:
        return msgspec.convert(raw_spec.get("cmake_args", ()), tuple[str, ...])
    except msgspec.ValidationError as error:
        reason = f"cmake_args in its recipe's {SPEC_FILE} is not valid: {error}"
        raise CorruptArtifactError(package.path, reason) from None


def _has_path_suffix(package: CondaPackage, suffix: str) -> bool:
    return any(entry["_path"].endswith(suffix) for entry in package.path_entries)


def _read_metadata_file(package: CondaPackage, name: str) -> dict[str, Any] | None:
    """Parse the JSON file `name` in the package's build metadata directory, if it is listed."""
    suffix = f"{BUILD_METADATA_DIRECTORY}/{package.package.name}/{name}"
    if not _has_path_suffix(package, suffix):
        return None
    for member in package.iter_members():
        if member.path.endswith(suffix) and member.link_target is None:
            return package.read_json_object(member)
    raise CorruptArtifactError(package.path, f"info/paths.json lists {suffix}, which is missing")


def _parse_build_spec(archive: Archive, raw_spec: object) -> BuildSpec:
    import msgspec

    try:
        build_spec = msgspec.convert(raw_spec, BuildSpec)
    except msgspec.ValidationError as error:
        raise CorruptArtifactError(archive.path, f"its spec is not valid: {error}") from None
    major_version = build_spec.version.partition(".")[0]
    if build_spec.format > SPEC_FORMAT or major_version not in RELEASE_SERIES:
        raise CorruptArtifactError(
            archive.path,
            f"its spec (format {build_spec.format}, oneDNN {build_spec.version}) needs a newer"
            " toolkit",
        )
    return replace(build_spec, quick=build_spec.quick or archive.is_quick)
