"""`--prebuilt`: select one of conda-forge's `onednn` packages for each variant."""

import contextlib
import shlex
from collections.abc import Sequence
from dataclasses import replace

from toolkit.conda.channels import get_channel_url
from toolkit.conda.environments import list_public_records
from toolkit.conda.public_channel import CONDA_FORGE
from toolkit.conda.records import RepoDataRecord
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.formatting import format_truncated_list
from toolkit.model.blas import NOBLAS
from toolkit.model.build_spec import BuildOptions, BuildPlan, PrebuiltPackage
from toolkit.model.build_string import BuildString
from toolkit.model.command_settings import RecipeSettings
from toolkit.model.platforms import LINUX_PLATFORMS, MIN_GLIBC
from toolkit.model.release import Release, parse_sha256, parse_version
from toolkit.model.runtime_requirements import parse_package_name
from toolkit.model.runtimes import MUTEX_PACKAGE
from toolkit.model.selection import select_variants
from toolkit.model.settings import format_flag
from toolkit.model.variant import ONEDNN_PACKAGE, Variant

_SOURCE_ONLY_SETTINGS = ("source", "patch", "cmake_arg", "quick", "no_fast_build")
# By version, then by platform and threading.
_PackageIndex = dict[str, dict[tuple[str, str], PrebuiltPackage]]


def create_prebuilt_plan(context: Context, settings: RecipeSettings) -> BuildPlan:
    variants = select_variants(replace(settings, blas=settings.blas or (NOBLAS.flag_value,)))
    _validate_settings(settings, variants)
    platforms = list(dict.fromkeys(variant.platform for variant in variants))
    index = _fetch_package_index(context, platforms, settings.sha256)
    is_latest = (settings.onednn or "latest").lower() == "latest"
    version = list(index)[-1] if is_latest else parse_version(settings.onednn)
    packages = {variant: _select_package(index, version, variant, settings) for variant in variants}
    min_glibc = max(package.glibc for package in packages.values())
    if settings.glibc and settings.glibc < min_glibc:
        reason = f"--glibc is {settings.glibc}, but conda-forge's library requires {min_glibc}"
        raise _create_source_build_error(reason, settings, variants[0])
    return BuildPlan(
        variants=tuple(variants),
        release=Release(version, sha256=""),
        glibc=settings.glibc or min_glibc,
        build_number=settings.build_number,
        maintainers=settings.maintainer,
        options=BuildOptions(fast_build=False),
        prebuilt_packages=packages,
    )


def _validate_settings(settings: RecipeSettings, variants: Sequence[Variant]) -> None:
    for key in _SOURCE_ONLY_SETTINGS:
        if getattr(settings, key):
            reason = f"{format_flag(key)} requires compiling oneDNN"
            raise _create_source_build_error(reason, settings, variants[0])
    for variant in variants:
        if variant.blas is not NOBLAS:
            reason = f"--blas is {variant.blas.flag_value}, but conda-forge's library uses no BLAS"
            raise _create_source_build_error(reason, settings, variant)
        if variant.platform not in LINUX_PLATFORMS:
            raise InputError(f"--prebuilt supports only Linux. Omit it for {variant.platform}.")


def _select_package(
    index: _PackageIndex, version: str, variant: Variant, settings: RecipeSettings
) -> PrebuiltPackage:
    key = platform, threading = variant.platform, variant.runtime.threading
    if package := index.get(version, {}).get(key):
        return package
    versions = [other for other in reversed(index) if key in index[other]]
    available = format_truncated_list(versions, 6) if versions else "none"
    reason = (
        f"conda-forge has no oneDNN {version} for {threading} on {platform} "
        f"(available versions: {available})"
    )
    raise _create_source_build_error(reason, settings, variant)


def _fetch_package_index(
    context: Context, platforms: Sequence[str], sha256: str | None
) -> _PackageIndex:
    """Return the newest build for each key, oldest version first; with `sha256`, only that one."""
    records = list_public_records(context, [ONEDNN_PACKAGE], *platforms)
    expected_sha256 = parse_sha256(sha256) if sha256 else None
    index: _PackageIndex = {}
    for record in sorted(records, key=lambda r: (r.version, r.build_number, r.file_name)):
        build_string = BuildString(str(record.build))
        threading = build_string.prefix  # conda-forge's oldest builds have none
        has_threading = threading not in ("", str(build_string))
        if has_threading and record.sha256 and expected_sha256 in (None, record.sha256.hex()):
            with contextlib.suppress(InputError):  # the recipes do not support this release
                version = parse_version(str(record.version))
                index.setdefault(version, {})[record.subdir, threading] = _to_package(record)
    if not index:
        criterion = f"with the sha256 {expected_sha256}" if sha256 else "of a supported release"
        raise InputError(
            f"conda-forge has no {ONEDNN_PACKAGE} package {criterion} "
            f"on {format_truncated_list(platforms)}."
        )
    return index


def _to_package(record: RepoDataRecord) -> PrebuiltPackage:
    assert record.sha256
    glibc_specs = [spec for spec in record.depends if spec.startswith("__glibc >=")]
    # Each variant pins its own OpenMP runtime and glibc.
    depends = (s for s in record.depends if parse_package_name(s) not in ("__glibc", MUTEX_PACKAGE))
    return PrebuiltPackage(
        file_name=record.file_name,
        sha256=record.sha256.hex(),
        # conda-forge's canonical URL, even if the record came from a mirror.
        url=f"{get_channel_url(CONDA_FORGE)}{record.subdir}/{record.file_name}",
        glibc=glibc_specs[0].partition(">=")[2].partition(",")[0] if glibc_specs else MIN_GLIBC,
        depends=tuple(sorted(depends)),
    )


def _create_source_build_error(
    reason: str, settings: RecipeSettings, variant: Variant
) -> InputError:
    """Return an error that ends with the command which builds `variant` from source."""
    args = ["toolkit", "build", *variant.flags.split()]
    for key in ("onednn", "glibc", *_SOURCE_ONLY_SETTINGS):
        setting = getattr(settings, key)
        for value in setting if isinstance(setting, tuple) else filter(None, [setting]):
            args.append(format_flag(key) if value is True else f"{format_flag(key)}={value}")
    return InputError(f"cannot use --prebuilt: {reason}. To build from source: {shlex.join(args)}")
