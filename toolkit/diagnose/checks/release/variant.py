"""Check that an artifact contains the variant that it declares, with its headers and pins."""

import re
from collections.abc import Iterator

from toolkit.artifacts import Archive, Wheel
from toolkit.artifacts.build_metadata import infer_build_spec, read_build_spec, read_variant
from toolkit.artifacts.wheel import KitMetadata
from toolkit.binary.library_names import get_blas_vendor, get_openmp_family, normalize_library_name
from toolkit.binary.metadata import Binary
from toolkit.core.formatting import format_truncated_list
from toolkit.diagnose.analysis.declared_variant import DeclaredVariant, read_declared_variant
from toolkit.diagnose.analysis.platform_tags import get_runtime_file_name
from toolkit.diagnose.analysis.release import ArtifactAnalysis
from toolkit.diagnose.checks.release.registries import ARTIFACT_CHECKS
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, Finding
from toolkit.model.blas import MKLML, Blas
from toolkit.model.packages import SELECTOR_PREFIXES
from toolkit.model.profiles import FULL_PROFILE, get_profile_pins
from toolkit.model.runtime_requirements import find_missing_pins
from toolkit.model.runtimes import Runtime
from toolkit.model.variant import LIBRARY_PACKAGE, ONEDNN_PACKAGE, Variant

_INCLUDE_ROOTS = ("include", "include/onednn", "include/mkldnn")  # in the toolkit's packages


@ARTIFACT_CHECKS.register
def check_declared_variant(analysis: ArtifactAnalysis) -> Iterator[Finding]:
    archive, inventory = analysis.archive, analysis.inventory
    declared = read_declared_variant(archive) or DeclaredVariant()
    mismatches = [
        (binary.path, mismatch)
        for binary in inventory.binaries.values()
        for mismatch in _iter_binary_mismatches(binary, declared)
    ]
    if "dnn" in archive.package.name:
        for path, header in inventory.headers.items():
            mismatches.append((path, _describe_threading_mismatch(header.runtime, declared)))
    for path, mismatch in mismatches:
        if mismatch:
            message = f"{analysis.report.package}: {path} {mismatch}"
            yield _create_error(codes.VARIANT_MISMATCH, message, archive, path)


@ARTIFACT_CHECKS.register
def check_kit_wheel_name(analysis: ArtifactAnalysis) -> Iterator[Finding]:
    package, kit = analysis.archive.package, _get_kit(analysis.archive)
    if kit and package.name != (expected_name := kit.get_distribution_name(kit.part)):
        message = f"{package} contains the files of {expected_name}"
        yield Finding(codes.VARIANT_MISMATCH, ERROR, message, "restore the name it was built with")


@ARTIFACT_CHECKS.register
def check_build_spec(analysis: ArtifactAnalysis) -> Iterator[Finding]:
    """Installers rely on the name, and the other checks on the build spec, so both must agree."""
    archive = analysis.archive
    build_spec, inferred_spec = read_build_spec(archive), infer_build_spec(archive)
    differences = [
        f"{key} {getattr(build_spec, key)}"
        for key in ("variant", "platform", "version")
        if build_spec and getattr(build_spec, key) != getattr(inferred_spec, key, None)
    ]
    if differences:
        message = (
            f"{analysis.report.package} has a build spec that contradicts its name:"
            f" {', '.join(differences)}"
        )
        yield _create_error(codes.VARIANT_MISMATCH, message, archive)


@ARTIFACT_CHECKS.register
def check_kit_variant(analysis: ArtifactAnalysis) -> Iterator[Finding]:
    archive = analysis.archive
    if _get_kit(archive) and not read_variant(archive) and _has_onednn(analysis):
        message = (
            f"{archive.package} contains a oneDNN library, but its kit.json names no known variant"
        )
        yield _create_error(codes.VARIANT_MISMATCH, message, archive)


@ARTIFACT_CHECKS.register
def check_include_roots(analysis: ArtifactAnalysis) -> Iterator[Finding]:
    archive, package = analysis.archive, analysis.archive.package
    variant = _read_built_variant(archive)
    if not variant or package.name != ONEDNN_PACKAGE or _get_kit(archive):
        return
    roots = [variant.system.install_root + root for root in _INCLUDE_ROOTS]
    headers = analysis.inventory.headers
    if missing_roots := [root for root in roots if f"{root}/dnnl.h" not in headers]:
        message = f"{package} has no dnnl.h in {format_truncated_list(missing_roots)}"
        yield _create_error(codes.HEADERS_MISSING, message, archive)
    for root in analysis.report.headers:
        if root.version and not _is_same_release(root.version, package.version):
            message = f"the headers in {root.path} are {root.version}, but the package is {package}"
            yield _create_error(codes.HEADERS_MISMATCH, message, archive, root.path)


@ARTIFACT_CHECKS.register
def check_library_presence(analysis: ArtifactAnalysis) -> Iterator[Finding]:
    archive, package = analysis.archive, analysis.archive.package
    if not _read_built_variant(archive) or _has_onednn(analysis):
        return
    if package.name == LIBRARY_PACKAGE or not package.find_dependency(LIBRARY_PACKAGE):
        message = f"{package} contains no oneDNN library"
        yield _create_error(codes.VARIANT_MISMATCH, message, archive)


@ARTIFACT_CHECKS.register
def check_variant_pins(analysis: ArtifactAnalysis) -> Iterator[Finding]:
    archive, package = analysis.archive, analysis.archive.package
    variant = _read_built_variant(archive)
    if not variant or not _has_onednn(analysis) or _get_kit(archive):
        return
    build_spec = read_build_spec(archive)
    pins = get_profile_pins(variant, build_spec.profile if build_spec else FULL_PROFILE)
    missing_pins = find_missing_pins(pins, package.depends, package.constrains)
    details = [
        *(f"depends: {match_spec}" for match_spec in missing_pins.depends),
        *(f"constrains: {match_spec}" for match_spec in missing_pins.constrains),
    ]
    if details:
        message = f"{package} is {variant.name}, but its metadata is missing {'; '.join(details)}"
        yield _create_error(codes.OPENMP_UNPINNED, message, archive)


def _create_error(code: str, message: str, archive: Archive, path: str | None = None) -> Finding:
    """Return an error whose fix is to rebuild `archive`."""
    variant = read_variant(archive)
    fix = f"toolkit build {variant.flags}" if variant else "rebuild it, or rename it to match"
    return Finding(code, ERROR, message, fix, path)


def _get_kit(archive: Archive) -> KitMetadata | None:
    return archive.kit if isinstance(archive, Wheel) else None


def _has_onednn(analysis: ArtifactAnalysis) -> bool:
    return any(onednn.path for onednn in analysis.report.onednn)


def _read_built_variant(archive: Archive) -> Variant | None:
    """Like `read_variant`, but return None for a selector package, which has no files."""
    return None if archive.package.name.startswith(SELECTOR_PREFIXES) else read_variant(archive)


def _is_same_release(actual_version: str, declared_version: str) -> bool:
    """Upstream tags 3.7.0 as 3.7."""
    return actual_version.split(".") == [*re.findall(r"\d+", declared_version), "0", "0"][:3]


def _iter_binary_mismatches(binary: Binary, declared: DeclaredVariant) -> Iterator[str | None]:
    """Yield a description for each property that differs, and None for each that matches."""
    if binary.onednn and binary.onednn.is_shared:
        yield _describe_threading_mismatch(binary.onednn.name, declared)
        yield _describe_runtime_mismatch(binary, declared.runtime)
        if declared.blas:
            yield _describe_blas_mismatch(binary, declared.blas, declared.runtime)
        version = binary.onednn.version
        if declared.version and version and not _is_same_release(version, declared.version):
            yield f"is oneDNN {version}, expected {declared.version}"
    elif binary.blas and binary.blas.name == MKLML.name:
        yield _describe_runtime_mismatch(binary, declared.runtime)


def _describe_threading_mismatch(threading: str | None, declared: DeclaredVariant) -> str | None:
    if threading and declared.threading and threading != declared.threading:
        return f"is built for the {threading} runtime, expected {declared.threading}"
    return None


def _describe_runtime_mismatch(binary: Binary, runtime: Runtime | None) -> str | None:
    families = {name: family for name in binary.needed if (family := get_openmp_family(name))}
    if binary.openmp:
        families["a static runtime"] = "static"
    if not runtime or set(families.values()) == ({runtime.family} if runtime.family else set()):
        return None
    expected_name = get_runtime_file_name(runtime, binary.format) or "none"
    actual_names = format_truncated_list(families) or "no OpenMP runtime"
    return f"uses {actual_names}, expected {expected_name}"


def _describe_blas_mismatch(binary: Binary, blas: Blas, runtime: Runtime | None) -> str | None:
    """A CMake option can be ON and have no effect, so require the gemm call as well as the link."""
    names = [name for name in map(normalize_library_name, binary.needed) if get_blas_vendor(name)]
    if not any(blas.libraries.values()):
        if names or binary.calls_gemm or binary.blas:
            return f"uses {format_truncated_list(names) or 'a BLAS'}, expected none"
        return None
    library = blas.libraries.get(runtime.name) if runtime else None
    # A wheel may get its BLAS from another project, under another name.
    requires_exact_name = library and (
        not blas.pip_provider or any(name.startswith("libmkl") for name in names)
    )
    has_exact_name = any(name.startswith(f"lib{library}") for name in names)
    if not names or (requires_exact_name and not has_exact_name):
        return f"uses {format_truncated_list(names) or 'no BLAS'}, expected {library or blas.name}"
    return None if binary.calls_gemm else f"links {names[0]} but never calls its gemm"
