"""Select the conda packages of each variant from the paths that `toolkit wheel` is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from toolkit.artifacts import CondaPackage
from toolkit.artifacts.build_metadata import read_build_spec
from toolkit.artifacts.package_set import PackageSet, find_newest, get_build_sort_key
from toolkit.channel.promote import SourceChannels
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.filesystem import compute_short_hash
from toolkit.core.progress import log_notice
from toolkit.model.build_spec import INFERRED_SPEC_FORMAT, BuildOptions, BuildSpec
from toolkit.model.release import load_known_releases
from toolkit.model.variant import LIBRARY_PACKAGE, ONEDNN_PACKAGE, Variant
from toolkit.wheels.wheel_set import (
    QUICK_SUFFIX,
    WHEEL_PLATFORMS,
    WHEEL_RUNTIMES,
    list_wheel_variants,
)

_INPUT_ADVICE = "Pass the output directory of `toolkit build`."


@dataclass(frozen=True)
class VariantPackages:
    variant: Variant
    build_spec: BuildSpec
    library: CondaPackage
    devel: CondaPackage
    blas: CondaPackage | None  # only if the wheel bundles the BLAS


def select_packages(context: Context, paths: Sequence[Path]) -> list[list[VariantPackages]]:
    """Return one list for each platform: the packages of each variant in its set of wheels."""
    package_set = PackageSet(paths)
    candidates = _find_candidates(context, package_set, paths)
    selections = []
    for platform in WHEEL_PLATFORMS:
        build_specs = {
            package: build_spec
            for package, build_spec in candidates.items()
            if build_spec.platform == platform
        }
        if build_specs:
            selections.append(_select_newest_builds(build_specs, package_set))
    return selections


def compute_wheel_version(builds: Sequence[VariantPackages]) -> str:
    """A rebuild gets a post-release version, because an index never replaces a file."""
    build_spec = builds[0].build_spec
    build_number = max(build.build_spec.build_number for build in builds)
    version = build_spec.version + (f".post{build_number}" if build_number else "")
    version += QUICK_SUFFIX if build_spec.quick else ""
    try:
        return str(Version(version))
    except InvalidVersion:
        raise InputError(
            f"{builds[0].library.path} would give the wheel version {version!r}, expected a "
            "PEP 440 version."
        ) from None


def compute_build_tag(builds: Sequence[VariantPackages]) -> str | None:
    """Return a tag that distinguishes these wheels from an unmodified upstream build, or None.

    Of two wheels with the same version, pip installs the higher tag. The tag therefore starts with
    the build time, which is also how conda's solvers break that tie.
    """
    if all(_is_unmodified_upstream(build.build_spec) for build in builds):
        return None
    timestamp = max(build.library.get_index_integer("timestamp") for build in builds) // 1000
    digests = " ".join(sorted({build.build_spec.digest for build in builds}))
    return f"{timestamp}h{compute_short_hash(digests)[:7]}"


def _is_unmodified_upstream(build_spec: BuildSpec) -> bool:
    if build_spec.format == INFERRED_SPEC_FORMAT:
        return True
    options = BuildOptions(build_spec.patches, build_spec.cmake_args, build_spec.fast_build)
    upstream_sha256 = load_known_releases().get(build_spec.version)
    return options == BuildOptions() and build_spec.source_sha256 == upstream_sha256


def _find_candidates(
    context: Context, package_set: PackageSet, paths: Sequence[Path]
) -> dict[CondaPackage, BuildSpec]:
    """Return the oneDNN packages that can be converted, and log why the others are skipped."""
    candidates, unsupported_variants, prebuilt_versions = {}, set(), set()
    source_channels = SourceChannels(context)
    for archive in package_set.archives:
        if not isinstance(archive, CondaPackage):
            if archive.path in paths:
                raise InputError(f"{archive.path} is a wheel, expected a conda package.")
        elif source_channels.is_yanked(archive.path):
            log_notice(f"skipped {archive.path.name}: its channel has yanked it")
        elif archive.package.name in (ONEDNN_PACKAGE, LIBRARY_PACKAGE) and (
            build_spec := read_build_spec(archive)
        ):
            if build_spec.prebuilt:
                prebuilt_versions.add(build_spec.version)
            elif build_spec.resolved_variant in list_wheel_variants(build_spec.platform):
                candidates[archive] = build_spec
            else:
                unsupported_variants.add(f"{build_spec.variant} ({build_spec.platform})")
    if prebuilt_versions:
        version = max(prebuilt_versions)
        message = (
            f"the prebuilt oneDNN {version} cannot be converted to a wheel: it requires the shared "
            "libstdc++, which these wheels never load. To build from source, run: "
            f"toolkit build --onednn={version}"
        )
        if not candidates:
            raise InputError(message)
        log_notice(message)
    runtime_names = " or ".join(runtime.name for runtime in WHEEL_RUNTIMES)
    if unsupported_variants:
        log_notice(
            f"no wheel for {', '.join(sorted(unsupported_variants))}: wheels are for "
            f"{runtime_names} on {' and '.join(WHEEL_PLATFORMS)}"
        )
    if not candidates:
        raise InputError(
            f"found no {runtime_names} package of oneDNN in {', '.join(map(str, paths))}. "
            + _INPUT_ADVICE
        )
    return candidates


def _select_newest_builds(
    build_specs: dict[CondaPackage, BuildSpec], package_set: PackageSet
) -> list[VariantPackages]:
    """Return each variant's newest build with the source, patches and options of the newest one."""
    packages = sorted(build_specs, key=lambda package: _get_sort_key(package, build_specs[package]))
    newest_spec = build_specs[packages[-1]]
    packages_by_variant, skipped_builds = {}, set()
    for package in packages:
        if _is_compatible(build_specs[package], newest_spec):
            packages_by_variant[build_specs[package].resolved_variant] = package
        else:
            skipped_builds.add(_describe_build(build_specs[package]))
    if skipped_builds:
        log_notice(
            f"skipped {', '.join(sorted(skipped_builds))}: all wheels of a set must have the same "
            f"source, patches and options as the preferred build, {_describe_build(newest_spec)}"
        )
    return [
        _collect_variant_packages(variant, selected, build_specs[selected], package_set)
        for variant in list_wheel_variants(newest_spec.platform)
        if (selected := packages_by_variant.get(variant))
    ]


def _get_sort_key(package: CondaPackage, build_spec: BuildSpec) -> tuple[object, ...]:
    """This uses the build spec's build number, because the index's also ranks the variants."""
    version, _, *tiebreakers = get_build_sort_key(package)
    return not build_spec.quick, version, build_spec.build_number, *tiebreakers


def _is_compatible(first: BuildSpec, second: BuildSpec) -> bool:
    """If a package records no source hash, only the later comparison of headers can reject it."""
    source_hashes = {first.source_sha256, second.source_sha256} - {None}
    options = {
        (spec.quick, spec.version, spec.patches, spec.cmake_args) for spec in (first, second)
    }
    return len(options) == 1 and len(source_hashes) <= 1


def _describe_build(build_spec: BuildSpec) -> str:
    details = [*(patch.name for patch in build_spec.patches), *build_spec.cmake_args]
    if build_spec.quick:
        details.append("--quick")
    if build_spec.source_sha256:
        details.append(f"source {build_spec.source_sha256[:8]}")
    suffix = f" ({', '.join(details)})" if details else ""
    return f"{build_spec.variant} {build_spec.version}{suffix}"


def _collect_variant_packages(
    variant: Variant, selected: CondaPackage, build_spec: BuildSpec, package_set: PackageSet
) -> VariantPackages:
    """`selected` is either the library package or the development package of `variant`."""
    is_devel = selected.package.name == ONEDNN_PACKAGE
    devel = selected if is_devel else _find_devel_package(selected, package_set)
    library = _find_dependency(devel, LIBRARY_PACKAGE, package_set)
    blas_name = variant.blas.bundled_package
    blas = _find_dependency(library, blas_name, package_set) if blas_name else None
    return VariantPackages(variant, build_spec, library, devel, blas)


def _find_devel_package(library: CondaPackage, package_set: PackageSet) -> CondaPackage:
    for devel in package_set.find_matches(library, f"{ONEDNN_PACKAGE} =={library.package.version}"):
        if (devel.package.find_dependency(LIBRARY_PACKAGE) or "").endswith(library.package.build):
            return devel
    raise _create_missing_package_error(library, f"its {ONEDNN_PACKAGE} package")


def _find_dependency(dependent: CondaPackage, name: str, package_set: PackageSet) -> CondaPackage:
    match_spec = dependent.package.find_dependency(name)
    if match_spec and (dependency := find_newest(package_set.find_matches(dependent, match_spec))):
        return dependency
    raise _create_missing_package_error(dependent, match_spec or name)


def _create_missing_package_error(dependent: CondaPackage, requirement: str) -> InputError:
    return InputError(
        f"{dependent.path} requires {requirement}, which is not in its directory. {_INPUT_ADVICE}"
    )
