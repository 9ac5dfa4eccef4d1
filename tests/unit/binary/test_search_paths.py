"""The library search rules of dyld and of the Windows loader."""

import os

import pytest
from helpers.binary_files import (
    INTEL_STRINGS,
    IOMP5_DLL,
    KMP_SYMBOLS,
    LLVM_STRINGS,
    MKL_STRINGS,
    VCOMP_DLL,
    make_libomp_dylib,
    make_macho,
    make_macho_extension,
    make_pe,
    make_pe_extension,
    make_universal_macho,
)
from helpers.commands import run_command
from helpers.stub_artifacts import (
    Symlink,
    build_library,
    create_conda_package,
    create_wheel,
    get_severities,
    install_conda_files,
    write_files,
)

from toolkit.artifacts import open_file_tree
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.loader import Loader
from toolkit.diagnose.doctor import doctor

ADD_DIRECTORY_TEMPLATE = (
    'import os\nos.add_dll_directory(os.path.join(os.path.dirname(__file__), "..", "{}"))\n'
)
LOAD_ALL_DLLS_CODE = """import ctypes, glob, os
for path in glob.glob(os.path.join(os.path.dirname(__file__), "lib", "*.dll")):
    ctypes.CDLL(path)
"""
IOMP5_EXTENSION = make_pe_extension("libiomp5md.dll")


def list_loaded_runtimes(path):
    return sorted(str(runtime.path) for runtime in doctor(path).openmp if runtime.loaded)


def find_unresolved_libraries(path):
    return {
        dependency.name
        for process in Loader(Inventory(open_file_tree(path))).processes
        for dependency in process.dependencies
        if dependency.is_unresolved
    }


def make_delocated_package(name, runtime=None):
    runtime = runtime or make_libomp_dylib(f"/DLC/{name}/.dylibs/libomp.dylib")
    return {
        f"{name}/a.so": make_macho_extension("@loader_path/.dylibs/libomp.dylib"),
        f"{name}/.dylibs/libomp.dylib": runtime,
    }


def make_preloading_package(name):
    """Return the files of a Windows package that loads its runtime by path."""
    return {
        f"{name}/__init__.py": LOAD_ALL_DLLS_CODE,
        f"{name}/a.pyd": IOMP5_EXTENSION,
        f"{name}/lib/libiomp5md.dll": IOMP5_DLL,
    }


def test_dyld_identifies_libraries_by_file(tmp_path):
    write_files(tmp_path, make_delocated_package("a") | make_delocated_package("b"))
    assert "openmp-duplicate" in get_severities(tmp_path)
    write_files(tmp_path, {"b/.dylibs/libomp.dylib": Symlink("../../a/.dylibs/libomp.dylib")})
    assert get_severities(tmp_path) == {}


def test_two_families_conflict_on_macos(tmp_path):
    intel_runtime = make_libomp_dylib(strings_data=INTEL_STRINGS)
    write_files(tmp_path, make_delocated_package("a") | make_delocated_package("b", intel_runtime))
    assert get_severities(tmp_path) == {"openmp-mixed": "error"}


@pytest.mark.parametrize(
    ("install_name", "is_duplicate"), [("@rpath/libomp.dylib", False), ("/opt/x", True)]
)
def test_rpath_name_reuses_a_loaded_install_name(tmp_path, install_name, is_duplicate):
    files = {
        "a.so": make_macho_extension("@rpath/libomp.dylib", rpaths=["@loader_path/lib"]),
        "lib/libomp.dylib": make_libomp_dylib(install_name),
    }
    for package in "a", "b":
        write_files(tmp_path / package, files)
    assert ("openmp-duplicate" in get_severities(tmp_path)) == is_duplicate


@pytest.mark.parametrize(
    ("create_input", "options"),
    [
        (write_files, {}),
        (create_wheel, {"tag": "macosx_11_0_arm64"}),
        (create_conda_package, {"subdir": "osx-arm64"}),
    ],
)
def test_rpaths_are_inherited_and_searched_in_order(tmp_path, create_input, options):
    rpaths = ["@loader_path/../x", "@loader_path/../y"]
    files = {
        "p/a.so": make_macho_extension("@rpath/mid.dylib", rpaths=rpaths),
        "y/mid.dylib": make_macho("@rpath/mid.dylib", ["@rpath/libomp.dylib"]),
        "x/libomp.dylib": make_libomp_dylib(),
        "y/libomp.dylib": make_libomp_dylib(),
    }
    assert list_loaded_runtimes(create_input(tmp_path, files, **options)) == ["x/libomp.dylib"]


def test_extensions_inherit_the_rpaths_of_python(tmp_path):
    files = {
        "lib/libomp.dylib": make_libomp_dylib(),
        "lib/python3/a.so": make_macho_extension("@rpath/libomp.dylib"),
    }
    assert find_unresolved_libraries(write_files(tmp_path, files)) == {"@rpath/libomp.dylib"}
    python = make_macho(rpaths=["@executable_path/../lib"], file_type=2)
    write_files(tmp_path, {"bin/python": python})
    assert list_loaded_runtimes(tmp_path) == ["lib/libomp.dylib"]


def test_slices_of_a_universal_file_load_into_separate_processes(tmp_path):
    x86_slice = make_macho_extension("@loader_path/libiomp5.dylib", architecture="x86_64")
    files = {
        "a.so": make_universal_macho(x86_slice, make_macho_extension("@loader_path/libomp.dylib")),
        "libiomp5.dylib": make_libomp_dylib(strings_data=INTEL_STRINGS, architecture="x86_64"),
        "libomp.dylib": make_libomp_dylib(),
    }
    assert get_severities(write_files(tmp_path, files)) == {}
    assert len(list_loaded_runtimes(tmp_path)) == 2
    write_files(tmp_path, {"libomp.dylib": make_libomp_dylib(architecture="x86_64")})
    assert find_unresolved_libraries(tmp_path) == {"@loader_path/libomp.dylib"}


def test_binaries_for_different_systems_load_into_separate_processes(tmp_path):
    source = f'char a[] __attribute__((section(".rodata"))) = "{INTEL_STRINGS[:20].decode()}";'
    files = make_delocated_package("a") | make_preloading_package("b")
    assert get_severities(write_files(tmp_path, files | {"c.so": build_library(source)})) == {}


def test_system_libraries_are_not_unresolved(tmp_path):
    accelerate = "/System/Library/Frameworks/Accelerate.framework/Versions/A/Accelerate"
    dylibs = accelerate, "@rpath/libc++.1.dylib", "@rpath/missing.dylib"
    dlls = (
        "python311.dll", "api-ms-win-crt-heap-l1-1-0.dll", "MSVCP140.dll", "VCOMP140.DLL",
        "libomp140.x86_64.dll", "VCRUNTIME140.dll", "vcruntime140_1.dll",
    )  # fmt: skip
    files = {
        "a.so": make_macho_extension(*dylibs, weak=["/weak"]),
        "a.pyd": make_pe_extension(*dlls, delayed=["later.dll"]),
    }
    assert find_unresolved_libraries(write_files(tmp_path, files)) == {
        "@rpath/missing.dylib",
        "libomp140.x86_64.dll",
        "msvcp140.dll",
        "vcomp140.dll",
    }
    assert [blas.vendor for blas in doctor(tmp_path).blas] == ["accelerate"]


@pytest.mark.parametrize("options", [{"needed": ["VCOMP140.DLL"]}, {"delayed": ["VComp140.dll"]}])
def test_windows_ignores_case_in_regular_and_delayed_imports(tmp_path, options):
    write_files(tmp_path, {"a/a.pyd": make_pe(**options), "a/Vcomp140.Dll": VCOMP_DLL})
    assert list_loaded_runtimes(tmp_path) == ["a/Vcomp140.Dll"]


@pytest.mark.parametrize(
    ("create_input", "options"), [(write_files, {}), (create_wheel, {"tag": "win_amd64"})]
)
@pytest.mark.parametrize(
    ("code", "expected_path"),
    [
        (ADD_DIRECTORY_TEMPLATE.format("a.libs"), "a.libs/libiomp5md.dll"),
        (ADD_DIRECTORY_TEMPLATE.format("x"), "None"),
        ('# add_dll_directory("a.libs")', "None"),
    ],
)
def test_added_dll_directory_is_searched(tmp_path, create_input, options, code, expected_path):
    files = {"a/__init__.py": code, "a/b/c.pyd": IOMP5_EXTENSION}
    files["a.libs/libiomp5md.dll"] = IOMP5_DLL
    assert list_loaded_runtimes(create_input(tmp_path, files, **options)) == [expected_path]


def test_extension_directory_precedes_an_added_directory(tmp_path):
    files = {"a/__init__.py": ADD_DIRECTORY_TEMPLATE.format("a.libs"), "a/c.pyd": IOMP5_EXTENSION}
    files |= {"a.libs/libiomp5md.dll": IOMP5_DLL, "a/libiomp5md.dll": IOMP5_DLL}
    assert list_loaded_runtimes(write_files(tmp_path, files)) == ["a/libiomp5md.dll"]


def test_windows_identifies_dlls_by_name_unless_loaded_by_path(tmp_path):
    files = {"a.pyd": IOMP5_EXTENSION, "libiomp5md.dll": IOMP5_DLL}
    for package in "a", "b":
        write_files(tmp_path / "by-name" / package, files)
    assert get_severities(tmp_path / "by-name") == {}
    files = make_preloading_package("a") | make_preloading_package("b")
    site_packages = write_files(tmp_path / "by-path", files)
    assert "openmp-duplicate" in get_severities(site_packages)
    second_dll = site_packages / "b/lib/libiomp5md.dll"
    second_dll.rename(f"{second_dll}.unused")
    os.link(site_packages / "a/lib/libiomp5md.dll", second_dll)
    assert "openmp-duplicate" not in get_severities(site_packages)


def test_preloaded_dll_satisfies_a_later_import_by_name(tmp_path):
    files = {
        "s/_init.py": 'WinDLL(op.join(op.dirname(__file__), ".libs", "vcomp140.dll"))',
        "s/.libs/vcomp140.dll": VCOMP_DLL,
        "s/x/a.pyd": make_pe_extension("vcomp140.dll"),
    }
    assert list_loaded_runtimes(write_files(tmp_path, files)) == ["s/.libs/vcomp140.dll"]


def test_forwarding_dll_is_not_a_second_runtime(tmp_path):
    """conda-forge's libiomp5md.dll only forwards its exports to libomp.dll."""
    forwards = {name: f"libomp.{name}" for name in KMP_SYMBOLS}
    files = {
        "Library/bin/libomp.dll": make_pe(exports=KMP_SYMBOLS, strings_data=LLVM_STRINGS),
        "Library/bin/libiomp5md.dll": make_pe(forwards=forwards),
        "Lib/site-packages/a.pyd": IOMP5_EXTENSION,
        "Library/bin/mkl_rt.2.dll": make_pe(strings_data=MKL_STRINGS),
        "Lib/site-packages/b.pyd": make_pe_extension("libomp.dll", "mkl_rt.2.dll"),
    }
    install_conda_files(tmp_path, "all", files)
    manifest_path = tmp_path / "conda-meta/all-1.0-0.json"
    manifest_path.write_text(manifest_path.read_text().replace("linux-64", "win-64"))
    assert get_severities(tmp_path) == {}
    assert list_loaded_runtimes(tmp_path) == ["Library/bin/libomp.dll"]


def test_macos_remediation_resolves_the_findings(tmp_path):
    """The commands run on the files only. They have not been tested on macOS."""
    files = make_delocated_package("a") | make_delocated_package("b")
    prefix = write_files(tmp_path / "my env", files)
    report = doctor(prefix)
    assert not report.ok
    run_command("sh", "-c", report.cure.command_line)
    fixed_report = doctor(prefix)
    assert fixed_report.ok and fixed_report.safeguards
