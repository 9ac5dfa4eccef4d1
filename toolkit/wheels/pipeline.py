"""Create a set of wheels, verify it, and only then move it to the output directory."""

import contextlib
import os
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import InvalidName, canonicalize_name, parse_wheel_filename

from toolkit.artifacts import CorruptArtifactError
from toolkit.core import progress
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.results import Result
from toolkit.diagnose.verify import verify
from toolkit.findings.report import Report
from toolkit.model.platforms import get_host_platform
from toolkit.model.variant import Variant
from toolkit.wheels import binaries, distributions, libgomp
from toolkit.wheels.inputs import (
    VariantPackages,
    compute_build_tag,
    compute_wheel_version,
    select_packages,
)
from toolkit.wheels.wheel_file import write_wheel
from toolkit.wheels.wheel_set import WheelSet

_MAX_NAME_LENGTH = 100  # keeps the longest wheel name within the limit of a file name
_MAX_THREADS = 8


@dataclass(frozen=True)
class WheelResult(Result):
    name: str
    version: str  # this and the next three describe the first platform's set
    quick: bool
    variants: list[str]
    extras: dict[str, list[str]]
    platforms: dict[str, str]  # the version of each platform's set
    wheels: list[Path]  # empty if any wheel failed verification
    verified: list[Report]

    @property
    def ok(self) -> bool:
        return bool(self.wheels)


def format_install_command(result: WheelResult) -> str:
    """Return a pip command for the first extra.

    It lists the wheels by path, so that an index cannot substitute others of the same name.
    """
    extra, requirements = next(iter(result.extras.items()))
    names = [result.name, *(Requirement(requirement).name for requirement in requirements)]
    paths_by_name: dict[str, Path] = {}
    for wheel_path in result.wheels:  # the first platform's wheels come first
        paths_by_name.setdefault(parse_wheel_filename(wheel_path.name)[0], wheel_path)
    metapackage, *components = (str(paths_by_name[name]) for name in names if name in paths_by_name)
    return shlex.join(["pip", "install", f"{metapackage}[{extra}]", *components])


def make_wheels(
    context: Context, paths: Sequence[Path], output_directory: Path, name: str, *, consumers: bool
) -> WheelResult:
    """Convert the packages in `paths`. With `consumers`, verification also runs their code."""
    name = _normalize_name(name)
    selections = select_packages(context, paths)
    wheel_sets = [_create_wheel_set(name, builds) for builds in selections]
    if output_directory.exists() and not output_directory.is_dir():
        raise InputError(f"--output {output_directory} is a file, expected a directory.")
    output_directory.mkdir(parents=True, exist_ok=True)
    # Two levels deep, so that a tool that scans the output directory finds no unverified wheel.
    with tempfile.TemporaryDirectory(prefix=".making-", dir=output_directory) as temp_directory:
        staging_directory = Path(temp_directory, "wheels")
        staging_directory.mkdir()
        staged_paths = []
        for wheel_set, builds in zip(wheel_sets, selections, strict=True):
            staged_paths += write_wheel_set(context, wheel_set, builds, staging_directory)
        reports = [
            replace(report, path=output_directory / report.path.name)
            for report in verify(staged_paths, consumers=consumers, context=context)
        ]
        wheel_paths = []
        if all(report.ok for report in reports):
            destination = output_directory.absolute()
            wheel_paths = [path.replace(destination / path.name) for path in staged_paths]
    return WheelResult(
        name=name,
        version=wheel_sets[0].version,
        quick=wheel_sets[0].is_quick,
        variants=[variant.name for variant in wheel_sets[0].variants],
        extras=wheel_sets[0].extras,
        platforms={wheel_set.platform: wheel_set.version for wheel_set in wheel_sets},
        wheels=wheel_paths,
        verified=reports,
    )


def write_wheel_set(
    context: Context, wheel_set: WheelSet, builds: Sequence[VariantPackages], directory: Path
) -> list[Path]:
    """Write the wheels into `directory`, and return their paths, with the metapackage last."""
    variant_names = ", ".join(variant.name for variant in wheel_set.variants)
    progress.log_info(
        f"wheel {wheel_set.name} {wheel_set.version}: {variant_names} ({wheel_set.platform})"
    )
    # Download the tools on this thread, where Ctrl-C can interrupt the download.
    binaries.ensure_patchelf(context)
    if any(variant.runtime.bundled_in_wheel for variant in wheel_set.variants):
        libgomp.ensure_library(context, wheel_set.platform)

    def write_variant_wheel(build: VariantPackages, prefix: Path) -> Path:
        for package in filter(None, (build.devel, build.library, build.blas)):
            package.extract(prefix)
        with _annotate_errors(build):
            variant = distributions.create_variant_distribution(context, wheel_set, build, prefix)
            return write_wheel(variant, directory)

    with tempfile.TemporaryDirectory(prefix="toolkit-wheel-") as temp_directory:
        prefixes = [Path(temp_directory, build.variant.name) for build in builds]
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
            wheel_paths = list(pool.map(write_variant_wheel, builds, prefixes))
        _validate_identical_headers(builds, prefixes)
        with _annotate_errors(builds[0]):
            devel = distributions.create_devel_distribution(wheel_set, builds[0], prefixes[0])
            metapackage = distributions.create_metapackage(wheel_set, builds[0], prefixes[0])
        return [*wheel_paths, write_wheel(devel, directory), write_wheel(metapackage, directory)]


def _create_wheel_set(name: str, builds: Sequence[VariantPackages]) -> WheelSet:
    variants = [build.variant for build in builds]
    wheel_set = WheelSet(name, compute_wheel_version(builds), variants, compute_build_tag(builds))
    for variant in wheel_set.missing_variants:
        progress.log_notice(
            f"[{variant.runtime.name},{variant.blas.name}] cannot install {variant.name}, which "
            f"was not built. To build it, run: {_format_build_command(variant)}"
        )
    return wheel_set


def _format_build_command(variant: Variant) -> str:
    is_host = variant.platform == get_host_platform()
    return f"toolkit build {variant.flags}" + ("" if is_host else f" --platform={variant.platform}")


def _validate_identical_headers(
    builds: Sequence[VariantPackages], prefixes: Sequence[Path]
) -> None:
    expected: dict[str, bytes] = {}
    for build, prefix in zip(builds, prefixes, strict=True):
        with _annotate_errors(build):
            paths_by_name = distributions.list_headers(prefix)
        actual = {name: path.read_bytes() for name, path in paths_by_name.items()}
        expected = expected or actual
        if differing := [
            name for name in expected | actual if expected.get(name) != actual.get(name)
        ]:
            raise InputError(
                f"{builds[0].devel.path.name} and {build.devel.path.name} differ in include/"
                f"{min(differing)}, so they cannot share a devel wheel. Build them from one source."
            )


@contextlib.contextmanager
def _annotate_errors(build: VariantPackages) -> Iterator[None]:
    """Add the variant, its directory and the command that rebuilds it to an `InputError`."""
    try:
        yield
    except CorruptArtifactError:
        raise
    except InputError as error:
        raise InputError(
            f"cannot create a wheel of {build.variant.name} from {build.library.path.parent}: "
            f"{error}. To rebuild it, run: {_format_build_command(build.variant)}"
        ) from None


def _normalize_name(name: str) -> str:
    with contextlib.suppress(InvalidName):
        if len(name) <= _MAX_NAME_LENGTH:
            return canonicalize_name(name, validate=True)
    raise InputError(
        f"--wheel-name {name[:_MAX_NAME_LENGTH]!r} is not a valid distribution name: expected at "
        f"most {_MAX_NAME_LENGTH} letters, digits and inner dashes."
    )
