"""Stub packages for macOS and Windows that have the layout and pins of the toolkit's own."""

from helpers.binary_files import make_macho, make_pe
from helpers.stub_artifacts import create_conda_package, generate_headers
from toolkit.model.runtimes import LIBOMP, VCOMP

DYLIB_PATH = "lib/libdnnl.3.dylib"
_ONEDNN_OPTIONS = {"exports": ["dnnl_version"], "onednn": ("3.7.2", 2)}


def make_variant_packages(directory, subdir, runtime_library=None, pinned=True):
    """Return the paths of `libonednn` and `onednn`. `runtime_library` replaces the right one."""
    if subdir == "win-64":
        runtime, install_root = VCOMP, "Library/"
        dll = make_pe([runtime_library or "VCOMP140.DLL"], **_ONEDNN_OPTIONS)
        files = {"Library/bin/dnnl.dll": dll}
    else:
        runtime, install_root = LIBOMP, ""
        needed = [runtime_library or "@rpath/libomp.dylib"]
        options = {"rpaths": ["@loader_path"], **_ONEDNN_OPTIONS}
        files = {DYLIB_PATH: make_macho("@rpath/libdnnl.3.dylib", needed, **options)}
    pins, build = runtime.get_pins(subdir), f"{runtime.name}_noblas_h0123abc_0"
    index = {"version": "3.7.2", "build": build, "subdir": subdir}
    constrains = pins.constrains if pinned else []
    library_package = create_conda_package(
        directory, files, "libonednn", depends=pins.depends, constrains=constrains, **index
    )
    headers = {}
    for include_root in "include", "include/onednn", "include/mkldnn":
        headers |= generate_headers(install_root + include_root)
    development_package = create_conda_package(
        directory, headers, "onednn", depends=[f"libonednn 3.7.2 {build}"], **index
    )
    return library_package, development_package
