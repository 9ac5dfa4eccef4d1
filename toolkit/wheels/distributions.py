"""The contents of each type of wheel. Each has one top-level directory that no other wheel uses.

In this module, `prefix` is the directory into which the packages of one variant are extracted.
"""

import json
import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.filesystem import LOADED_LIBRARIES_SCRIPT
from toolkit.model.build_spec import BuildSpec
from toolkit.model.platforms import LINUX_SYSTEM
from toolkit.model.runtimes import OPENMP_RUNTIMES
from toolkit.model.variant import Variant
from toolkit.wheels import binaries, libgomp
from toolkit.wheels.inputs import VariantPackages
from toolkit.wheels.onednn_kit._installed import KIT_FILE, MODULE_NAME
from toolkit.wheels.sbom import create_wheel_sbom
from toolkit.wheels.wheel_file import Content, Distribution
from toolkit.wheels.wheel_set import (
    DEVEL,
    WHEEL_RUNTIMES,
    WheelSet,
    get_name_aliases,
    list_required_extras,
    list_variant_requirements,
)

_LOADER_DIRECTORY = Path(__file__).with_name(MODULE_NAME)
_CMAKE_TEMPLATE = Path(__file__).with_name("files") / "dnnl-targets-wheel.cmake"
_CMAKE_DIRECTORY = "lib/cmake"
_ONEDNN_LICENSE = "Apache-2.0"
_Files = Mapping[str, Content]


def create_metapackage(wheel_set: WheelSet, build: VariantPackages, prefix: Path) -> Distribution:
    """Return the wheel with the loader and the extras. `build` is any variant of the set."""
    loader_paths = *_LOADER_DIRECTORY.glob("*.py"), _LOADER_DIRECTORY / "py.typed"
    files: dict[str, Content] = {path.name: path for path in loader_paths}
    files["_loaded.py"] = LOADED_LIBRARIES_SCRIPT
    shared_spec = replace(build.build_spec, variant=None)
    loader_config = _create_loader_config(wheel_set, shared_spec)
    files[KIT_FILE] = _format_kit_file(wheel_set, None, shared_spec, loader_config)
    example = _format_example(wheel_set)
    extra_names = ", ".join(f"`{name}`" for name in wheel_set.extras)
    description = (
        f"Select a library with an extra: {extra_names}.\n\n"
        f'    pip install --no-index --find-links WHEEL_DIRECTORY "{example}"\n\n'
        "These wheels are not on a public index, where another project could use their names.\n"
        "For a private channel, `toolkit install --print pip` prints the command.\n\n"
        f"`{MODULE_NAME}.load()` returns the library as a `ctypes.CDLL`, and\n"
        f"`python -m {MODULE_NAME} --cflags --libs` prints the flags to build with it."
    )
    return Distribution(
        wheel_set.name,
        wheel_set.version,
        _format_summary(wheel_set, "oneDNN on the one OpenMP runtime of your process"),
        description,
        _add_directory(MODULE_NAME, files),
        _ONEDNN_LICENSE,
        _get_onednn_licenses(prefix),
        platform_tag=binaries.get_shared_platform_tag(shared_spec.platform),
        is_purelib=True,
        extras=wheel_set.extras,
        build_tag=wheel_set.build_tag,
        sbom=create_wheel_sbom(wheel_set.name, wheel_set.version, _ONEDNN_LICENSE, [build.devel]),
    )


def create_variant_distribution(
    context: Context, wheel_set: WheelSet, build: VariantPackages, prefix: Path
) -> Distribution:
    """Return the wheel with one variant's library. This relinks the library in `prefix`."""
    variant, soname = build.variant, _get_soname(build.build_spec)
    libraries = {soname: _require_file(prefix, f"lib/{soname}").resolve()}
    license_files, license_expression = _get_onednn_licenses(prefix), _ONEDNN_LICENSE
    packages, bundled_components = [build.library], []
    if build.blas:
        blas_soname, blas_name = f"lib{variant.blas_library}.so", build.blas.package.name
        libraries[blas_soname] = _require_file(prefix, f"lib/{blas_soname}")
        license_directory = _require_file(prefix, f"share/doc/{blas_name}/license.txt").parent
        license_files |= _add_directory(blas_name, _list_files(license_directory))
        license_expression += f" AND {build.blas.index.get('license')}"
        packages.append(build.blas)
    if variant.runtime.bundled_in_wheel:
        platform = variant.platform
        libraries[str(variant.runtime.soname)] = libgomp.ensure_library(context, platform)
        license_files |= _add_directory("libgomp", libgomp.get_license_files(context, platform))
        license_expression += f" AND {libgomp.LICENSE_EXPRESSION}"
        bundled_components.append(libgomp.create_sbom_component(context, platform))
    binaries.relink_library(context, libraries[soname], variant)
    provided_sonames = [*libraries, str(variant.runtime.soname)]
    if variant.blas.pip_provider:
        provided_sonames.append(posixpath.basename(variant.blas.pip_provider.library_path))
    linker_script = f"/* A wheel cannot contain a symlink. */\nINPUT({soname})\n".encode()
    files: dict[str, Content] = {
        **libraries,
        **dict.fromkeys(("libdnnl.so", "libmkldnn.so"), linker_script),
    }
    for path in prefix.glob("lib/pkgconfig/*.pc"):
        files[f"pkgconfig/{path.name}"] = _rewrite_pkg_config(path.read_bytes())
    summary = f"The oneDNN library, variant {variant.name}"
    component = _create_component(
        wheel_set, build.build_spec, summary, _add_directory("lib", files), license_files
    )
    return replace(
        component,
        license_expression=license_expression,
        platform_tag=binaries.compute_platform_tag(
            [*libraries.values()],
            provided_sonames,
            build.library.package.min_glibc,
            variant.platform,
        ),
        requirements=list_variant_requirements(variant),
        sbom=create_wheel_sbom(
            component.name, component.version, license_expression, packages, bundled_components
        ),
    )


def create_devel_distribution(
    wheel_set: WheelSet, build: VariantPackages, prefix: Path
) -> Distribution:
    """Return the wheel with the headers and the CMake packages, which all variants share."""
    _require_file(prefix, f"{_CMAKE_DIRECTORY}/dnnl/dnnl-targets.cmake")
    cmake_files: dict[str, Content] = {}
    for name, path in _list_files(prefix / _CMAKE_DIRECTORY).items():
        if "dnnl-targets-" not in name:
            cmake_files[name] = path
        # With this forwarding file, one directory works as CMAKE_PREFIX_PATH and as <package>_DIR.
        if re.fullmatch(r"(\w+)/\1-config(-version)?\.cmake", name):
            cmake_files[path.name] = f'include("${{CMAKE_CURRENT_LIST_DIR}}/{name}")\n'.encode()
    shared_spec = replace(build.build_spec, variant=None)
    cmake_files[f"dnnl/{_CMAKE_TEMPLATE.name}"] = _render_cmake_selector(wheel_set, shared_spec)
    files = _add_directory("include", list_headers(prefix))
    files |= _add_directory(_CMAKE_DIRECTORY, cmake_files)
    summary = "oneDNN's headers and CMake packages"
    license_files = _get_onednn_licenses(prefix)
    component = _create_component(wheel_set, shared_spec, summary, files, license_files)
    return replace(
        component,
        platform_tag=binaries.get_shared_platform_tag(shared_spec.platform),
        entry_points=f"[cmake.prefix]\n{MODULE_NAME} = {MODULE_NAME}_{DEVEL}\n",
        sbom=create_wheel_sbom(component.name, component.version, _ONEDNN_LICENSE, [build.devel]),
    )


def list_headers(prefix: Path) -> dict[str, Path]:
    """Return each header by its path relative to include/."""
    return _list_files(_require_file(prefix, "include/dnnl.h").parent)


def _create_component(
    wheel_set: WheelSet, build_spec: BuildSpec, summary: str, files: _Files, license_files: _Files
) -> Distribution:
    """Return a variant's wheel, or the `devel` wheel if `build_spec` has no variant."""
    component = build_spec.variant or DEVEL
    package_files = {
        "__init__.py": f'"""{summary}. Use it through {MODULE_NAME}."""\n'.encode(),
        KIT_FILE: _format_kit_file(wheel_set, component, build_spec, {}),
    }
    return Distribution(
        wheel_set.get_distribution_name(component),
        wheel_set.version,
        _format_summary(wheel_set, summary),
        f"A part of `{wheel_set.name}`. Install it through that distribution's extras.",
        _add_directory(f"{MODULE_NAME}_{component}", {**files, **package_files}),
        _ONEDNN_LICENSE,
        license_files,
        build_tag=wheel_set.build_tag,
    )


def _format_kit_file(
    wheel_set: WheelSet,
    component: str | None,
    build_spec: BuildSpec,
    loader_config: Mapping[str, object],
) -> bytes:
    """Return kit.json. Its keys must not change, because other toolkit versions read them."""
    metadata = {
        "name": wheel_set.name,
        "version": wheel_set.version,
        "part": component,
        "spec": build_spec.to_json(),
        **loader_config,
    }
    return f"{json.dumps(metadata, indent=2)}\n".encode()


def _create_loader_config(wheel_set: WheelSet, build_spec: BuildSpec) -> dict[str, object]:
    """Return the keys of the metapackage's kit.json that `onednn_kit._installed` parses."""
    runtimes = OPENMP_RUNTIMES
    return {
        "library": _get_soname(build_spec),
        "variants": {variant.name: _describe_variant(variant) for variant in wheel_set.variants},
        "order": wheel_set.selection_order,
        "words": get_name_aliases(),
        "runtimes": [runtime.name for runtime in WHEEL_RUNTIMES],
        "public_requirements": {
            extra: wheel_set.list_public_requirements(extra) for extra in wheel_set.extras
        },
        "titles": {runtime.family: runtime.title for runtime in runtimes},
        "banners": {runtime.family: runtime.banner for runtime in runtimes if runtime.banner},
        "sonames": {runtime.family: runtime.soname for runtime in runtimes if runtime.soname},
    }


def _describe_variant(variant: Variant) -> dict[str, object]:
    runtime, blas = variant.runtime, variant.blas
    return {
        "runtime": runtime.name,
        "blas": blas.name,
        "family": runtime.family,
        "soname": runtime.soname,
        "extras": list_required_extras(variant),
        "runtime_from": runtime.pip_requirement and Requirement(runtime.pip_requirement).name,
        "blas_file": blas.pip_provider.library_path if blas.pip_provider else None,
    }


def _rewrite_pkg_config(content: bytes) -> bytes:
    """Point a .pc file at the `devel` wheel's headers, and add an rpath.

    A .pc file cannot select a variant, so each variant's wheel has a copy.
    """
    include_line = f"includedir=${{prefix}}/../{MODULE_NAME}_{DEVEL}/".encode()
    content = content.replace(b"includedir=${prefix}/", include_line)
    if b"-rpath" in content:
        return content
    return content.replace(b"-L${libdir}", b"-L${libdir} -Wl,-rpath,${libdir}")


def _render_cmake_selector(wheel_set: WheelSet, build_spec: BuildSpec) -> bytes:
    alias_lines = (
        f'  string(REPLACE {alias} {name} tokens "${{tokens}}")'
        for alias, name in get_name_aliases().items()
        if alias != name
    )
    values = {
        "ALIASES": "\n".join(alias_lines),
        "EXAMPLE": _format_example(wheel_set),
        "LIBRARY": _get_soname(build_spec),
        "ORDER": " ".join(map(":".join, wheel_set.selection_order)),
    }
    return re.sub(r"@(\w+)@", lambda match: values[match[1]], _CMAKE_TEMPLATE.read_text()).encode()


def _format_summary(wheel_set: WheelSet, summary: str) -> str:
    return f"Unoptimized test build: {summary}" if wheel_set.is_quick else summary


def _format_example(wheel_set: WheelSet) -> str:
    """Return a requirement with the first extra and `devel`."""
    return f"{wheel_set.name}[{next(iter(wheel_set.extras))},{DEVEL}]"


def _get_onednn_licenses(prefix: Path) -> dict[str, Content]:
    names = "LICENSE", "THIRD-PARTY-PROGRAMS"
    return {name: _require_file(prefix, f"share/doc/dnnl/{name}") for name in names}


def _get_soname(build_spec: BuildSpec) -> str:
    library_path = LINUX_SYSTEM.library_path_template.format(major=build_spec.series.major)
    return posixpath.basename(library_path)


def _require_file(prefix: Path, name: str) -> Path:
    if not (prefix / name).is_file():
        raise InputError(f"{name} is missing")
    return prefix / name


def _list_files(directory: Path) -> dict[str, Path]:
    paths = filter(Path.is_file, directory.rglob("*"))
    return {path.relative_to(directory).as_posix(): path for path in paths}


def _add_directory(directory: str, files: _Files) -> dict[str, Content]:
    return {f"{directory}/{name}": content for name, content in files.items()}
