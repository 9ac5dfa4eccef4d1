"""Consumer tests for the wheels of `toolkit wheel`, in the layout in which pip installs them."""

import contextlib
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from toolkit.artifacts import CorruptArtifactError, PackageSet, Wheel
from toolkit.artifacts.build_metadata import read_build_spec, read_variant
from toolkit.artifacts.wheel import KIT_DIRECTORY_PREFIX, KitMetadata
from toolkit.conda import tools
from toolkit.consumers.post_build import ConsumerResult, InstallLayout, run_consumers
from toolkit.consumers.sgemm import run_sgemm_probe
from toolkit.core import process
from toolkit.core.cache import ensure_cache_entry
from toolkit.core.context import Context
from toolkit.core.errors import NetworkError
from toolkit.core.filesystem import compute_short_hash
from toolkit.core.formatting import format_version
from toolkit.core.redaction import redact_secrets
from toolkit.model.blas import BLAS_LIBRARIES
from toolkit.model.platforms import PLATFORMS, get_wheel_platform, list_manylinux_tags
from toolkit.model.runtime_requirements import parse_package_name
from toolkit.model.runtimes import RUNTIMES
from toolkit.model.variant import Variant, list_variants

_METAPACKAGE_ROLE, _DEVEL_ROLE = "", "devel"  # a variant's wheel has its name as its role
_SITE_PACKAGES = "lib/python3/site-packages"
_MAX_ERROR_LENGTH = 500
# Only these are downloaded, whatever else a wheel requires.
_ALLOWED_DEPENDENCIES = {
    parse_package_name(requirement)
    for requirement in (
        *(runtime.pip_requirement for runtime in RUNTIMES if runtime.pip_requirement),
        *(blas.pip_provider.requirement for blas in BLAS_LIBRARIES if blas.pip_provider),
    )
}


@dataclass(frozen=True)
class _WheelFile:
    """A cache key that changes when the file does."""

    path: Path
    size: int
    mtime_ns: int

    @classmethod
    def from_wheel(cls, wheel: Wheel) -> Self:
        stat_result = wheel.path.stat()
        return cls(wheel.path.resolve(), stat_result.st_size, stat_result.st_mtime_ns)


def run_wheel_consumers(
    context: Context, path: Path, siblings: PackageSet | None = None
) -> list[ConsumerResult] | None:
    """Test the wheel at `path` together with the rest of its set, which `siblings` must contain.

    A shared wheel is tested with the first variant of the set. Return None for a wheel that the
    toolkit did not make.
    """
    siblings = siblings or PackageSet()
    wheel = siblings.open(path)
    if not (isinstance(wheel, Wheel) and (kit := wheel.kit)):
        return None
    variants = list_variants(get_wheel_platform(wheel.package.platforms))
    files_by_role = {kit.part: _WheelFile.from_wheel(wheel)}
    for role in _DEVEL_ROLE, _METAPACKAGE_ROLE, *(variant.name for variant in variants):
        for candidate in siblings.find_siblings(wheel, kit.get_distribution_name(role)):
            with contextlib.suppress(CorruptArtifactError):  # a corrupt wheel counts as missing
                expected_kit = replace(kit, part=role)
                if isinstance(candidate, Wheel) and _is_in_set(candidate, wheel, expected_kit):
                    files_by_role.setdefault(role, _WheelFile.from_wheel(candidate))
    available_variants = (variant for variant in variants if variant.name in files_by_role)
    variant = read_variant(wheel) or next(available_variants, None)
    if not variant:
        return [_report_missing_wheels(["a variant's wheel"])]
    roles = _DEVEL_ROLE, _METAPACKAGE_ROLE, variant.name
    if missing_roles := [role for role in roles if role not in files_by_role]:
        return [_report_missing_wheels(list(map(kit.get_distribution_name, missing_roles)))]
    files = tuple(files_by_role[role] for role in roles)
    result_cache = context.get_resource(_create_result_cache)
    if files not in result_cache:
        result_cache[files] = _test_wheel_set(context, variant, [file.path for file in files])
    return list(result_cache[files])


def _create_result_cache(_: Context) -> dict[tuple[_WheelFile, ...], list[ConsumerResult]]:
    return {}


def _is_in_set(candidate: Wheel, wheel: Wheel, expected_kit: KitMetadata) -> bool:
    return (
        (candidate.package.version, candidate.build_tag) == (wheel.package.version, wheel.build_tag)
        and candidate.kit == expected_kit
        and get_wheel_platform(candidate.package.platforms)
        == get_wheel_platform(wheel.package.platforms)
    )


def _report_missing_wheels(names: Sequence[str]) -> ConsumerResult:
    failure = f"{', '.join(names)} of the same version must be in the same directory"
    return ConsumerResult("install", failure)


def _read_requirements(path: Path, extra: str = "") -> list[Requirement]:
    """Return the wheel's requirements whose markers apply with `extra`."""
    raw_values = [
        raw_value
        for member in Wheel(path).iter_metadata_members()
        if member.path.endswith("-info/METADATA")
        for raw_value in parse_email(member.read())[0].get("requires_dist", [])
    ]
    try:
        requirements = list(map(Requirement, raw_values))
    except InvalidRequirement as error:
        raise CorruptArtifactError(path, f"a requirement is not valid: {error}") from None
    return [
        requirement
        for requirement in requirements
        if not requirement.marker or requirement.marker.evaluate({"extra": extra})
    ]


def _test_wheel_set(
    context: Context, variant: Variant, paths: Sequence[Path]
) -> list[ConsumerResult]:
    """`paths` are the devel wheel, the metapackage and the variant's wheel."""
    _, metapackage_path, library_path = paths
    requirements = _read_requirements(library_path)
    requirements += _read_requirements(metapackage_path, variant.runtime.name)
    specifiers = {canonicalize_name(entry.name): entry.specifier for entry in requirements}
    dependency_directories = [
        _download_dependency(context, f"{name}{specifier}", variant.platform)
        for name, specifier in specifiers.items()
        if name in _ALLOWED_DEPENDENCIES
    ]
    with tempfile.TemporaryDirectory(prefix="toolkit-verify-") as temp_directory:
        prefix = Path(temp_directory, "files")
        site_packages = prefix / _SITE_PACKAGES
        try:
            for path in paths:
                Wheel(path).extract(site_packages)
        except CorruptArtifactError as error:
            return [ConsumerResult("install", str(error))]
        for directory in dependency_directories:
            _link_dependency(directory, prefix)
        devel = site_packages / f"{KIT_DIRECTORY_PREFIX}_{_DEVEL_ROLE}"
        lib = site_packages / f"{KIT_DIRECTORY_PREFIX}_{variant.name}/lib"
        library_wheel = Wheel(library_path)
        min_glibc = library_wheel.package.min_glibc
        results = run_consumers(
            context,
            InstallLayout(devel / "include", lib, devel / "lib/cmake", lib / "pkgconfig"),
            read_build_spec(library_wheel),
            format_version(min_glibc) if min_glibc else None,
            temp_directory=Path(temp_directory),
        )
        load_result = run_sgemm_probe(context, variant.platform, site_packages, variant.name)
        return [
            ConsumerResult("install", None),
            ConsumerResult("python-load", load_result.failure),
            *results,
        ]


def _download_dependency(context: Context, requirement: str, platform_name: str) -> Path:
    """Return a third-party wheel, extracted in the cache. pip uses the user's index settings."""

    def populate_cache_entry(directory: Path) -> None:
        python = Path(sys.executable)
        if not find_spec("pip"):
            python = tools.ensure_environment(context, "pip") / "bin/python"
        flags = ["--quiet", "--no-deps", "--only-binary=:all:", f"--dest={directory}"]
        platform = PLATFORMS[platform_name]
        if platform.is_emulated:
            flags += [f"--platform={tag}" for tag in list_manylinux_tags(platform.architecture)]
        command: process.Command = [python, "-m", "pip", "download", *flags, requirement]
        env = tools.get_subprocess_env(context, python)
        result = process.run_command(context, command, env=env, check=False)
        if result.returncode:
            details = result.stderr.strip()[-_MAX_ERROR_LENGTH:]
            raise NetworkError(redact_secrets(f"cannot download {requirement}: {details}"))
        for wheel_path in list(directory.glob("*.whl")):
            Wheel(wheel_path).extract(directory)
            wheel_path.unlink()

    cache_key = compute_short_hash(f"{requirement} {platform_name}")
    return ensure_cache_entry(context, "wheels", cache_key, populate_cache_entry)


def _link_dependency(wheel_directory: Path, prefix: Path) -> None:
    """Link an extracted wheel's packages into site-packages, and its libraries into `lib/`."""
    for path in wheel_directory.iterdir():
        if path.suffix != ".data":
            (prefix / _SITE_PACKAGES / path.name).symlink_to(path)
    for path in wheel_directory.glob("*.data/data/lib/*.so"):
        (prefix / "lib" / path.name).symlink_to(path)
