"""The JSON files from which a recipe's scripts read the build specs and the variants' metadata."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from toolkit.model import cmake_args
from toolkit.model.blas import Blas
from toolkit.model.build_spec import BuildPlan, BuildSpec
from toolkit.model.profiles import CONDA_FORGE_PROFILE
from toolkit.model.runtimes import OPENMP_RUNTIMES
from toolkit.recipe import patches
from toolkit.recipe.files.common import sbom
from toolkit.recipe.schema import Recipe

CXX_COMPAT_LIBRARY = "libcxxcompat_onednn.so.1"  # files/prebuilt/cxx_compat.py builds it
_CPU_FLAG = re.compile(r"-m(arch|cpu)=")
_SHARED_SPEC_KEYS = ("format", "patches", "cmake_args", "prebuilt", "quick")


def render_variant_metadata(specs: Sequence[BuildSpec]) -> str:
    """Return `tests/facts.json`: each variant's properties, for the build and its tests."""
    banners = {runtime.family: runtime.banner for runtime in OPENMP_RUNTIMES if runtime.banner}
    variants = {spec.variant: _describe_variant(spec) for spec in specs}
    return format_json(variants | {"openmp_banners": banners})


def render_shared_spec(plan: BuildPlan) -> str:
    """Return `spec.json`: the fields of the build specs that the recipe's YAML does not contain.

    It omits the version, the build number and a URL's hash, because a version bot changes those
    only in the YAML.
    """
    fields = plan.build_specs[0].to_json()
    shared_spec = {key: fields[key] for key in _SHARED_SPEC_KEYS}
    if plan.release.directory and not plan.prebuilt_packages:
        shared_spec |= {"source_sha256": plan.release.sha256, "source_url": plan.release.public_url}
    return format_json(shared_spec | {"patch_growth": patches.compute_growth(plan.options.patches)})


def render_sbom(recipe: Recipe) -> str:
    """Return the SBOM of a package that has no toolchain and no component."""
    package = sbom.create_component(recipe.name, recipe.version, str(recipe.about["license"]))
    return format_json(sbom.create_document(package, [], []))


def format_json(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"


def _get_effective_cmake_args(spec: BuildSpec) -> Sequence[str]:
    """conda-forge's package, and the profile that imitates it, disable the ukernel API."""
    if spec.prebuilt or spec.profile == CONDA_FORGE_PROFILE:
        return ["-DONEDNN_EXPERIMENTAL_UKERNEL=OFF", *spec.cmake_args]
    return spec.cmake_args


def _get_wheel_blas(blas: Blas) -> tuple[str, str] | None:
    """Return the name and the symbol prefix of the library that replaces `blas` in wheels."""
    if not blas.pip_provider:
        return None
    file_name = Path(blas.pip_provider.library_path).name
    return file_name.removeprefix("lib").partition(".so")[0], blas.pip_provider.symbol_prefix


def _describe_variant(spec: BuildSpec) -> dict[str, object]:
    variant = spec.resolved_variant
    assert variant
    runtime, blas, blas_library = variant.runtime, variant.blas, variant.blas_library
    link_libraries = filter(None, [blas_library, *blas.link_libraries, *runtime.link_libraries])
    apis = cmake_args.get_enabled_apis(_get_effective_cmake_args(spec), spec.series, variant)
    # Upstream installs the Graph API's headers only if that API is enabled.
    headers = [
        name for name in spec.series.required_headers if "Graph" in apis or "_graph" not in name
    ]
    dependency_libraries = []
    if runtime.dependency_recipes:
        dependency_libraries.append(runtime.soname)
    if blas.dependency_recipes:
        dependency_libraries.append(f"lib{blas_library}.so")
    if spec.prebuilt:
        dependency_libraries.append(CXX_COMPAT_LIBRARY)
    return {
        "cpu_runtime": runtime.threading.upper(),
        "openmp_family": runtime.family,
        "openmp_soname": runtime.soname,
        "survives_fork": runtime.is_fork_safe,
        "blas_vendor": blas.vendor,
        "blas_defines": " ".join(blas.defines),
        "blas_library": blas_library,
        "blas_in_wheel": _get_wheel_blas(blas),
        "link": " ".join(f"-l{name}" for name in link_libraries),
        "shipped": dependency_libraries,
        # The conda-forge profile links the shared C++ runtime, as conda-forge does.
        "supports_host_compiler": spec.profile != CONDA_FORGE_PROFILE,
        "headers": headers,
        "apis": apis,
        "primitives": cmake_args.get_enabled_primitives(spec.cmake_args),
        "any_processor": not any(map(_CPU_FLAG.search, spec.cmake_args)),
    }
