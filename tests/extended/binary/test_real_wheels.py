"""Compare real Windows and macOS wheels with delvewheel, delocate and a table of their contents.

The table is model-labelled, and none of it comes from the toolkit. Its sources are:

- OpenMP: the file names, and the banners that `strings` prints. For Microsoft's runtime, the
  version resource as pefile reads it.
- oneDNN: the wheel's `dnnl_version.h` or its version, else the `dnnl_version` struct that `llvm-nm`
  locates, else the name of the source directory in its messages.
- MKL: the wheel's version, else the code of `mkl_serv_get_version` as `llvm-objdump` prints it.
- For torch on Windows, oneDNN and MKL are from `torch.__config__.show()` under Wine.
"""

import os
import shutil
import sys
import zipfile

import pytest
from helpers.commands import run_command

from toolkit.artifacts import Directory
from toolkit.core.cache import ensure_cache_entry
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.loader import Loader
from toolkit.diagnose.doctor import doctor

WIN, X86, ARM = "win_amd64", "macosx_14_0_x86_64", "macosx_14_0_arm64"
LLVM = "llvm 5.0.20140926"
ACCELERATE = "accelerate shared"

# (requirement, platform): (the OpenMP runtime that loads, BLAS, oneDNN)
EXPECTED_LIBRARIES = {
    ("torch==2.14.1", WIN): ("intel 5.0.20260213", "mkl 2026.1 static", "3.12.0 omp static"),
    ("ctranslate2==4.9.5", WIN): ("intel 5.0.20250910", "mkl 2025.3 static", "3.5.3 omp static"),
    ("faiss-cpu==1.16.1", WIN): ("msvc 14.51.36231", "openblas shared", ""),
    ("scikit-learn==1.9.1", WIN): ("msvc 14.51.36247", "", ""),
    ("lightgbm==4.7.0", WIN): ("msvc", "", ""),
    ("xgboost==3.2.0", WIN): ("msvc", "", ""),
    ("numpy==2.4.6", WIN): ("", "openblas shared", ""),
    ("mxnet==1.7.0.post2", WIN): ("msvc", "openblas shared", ""),
    ("onednn-cpu-iomp==2023.2.0", WIN): ("intel", "", "3.2.0 omp shared"),
    ("mkl==2026.3.0", WIN): ("intel", "mkl 2026.3 shared, mkl shared", ""),
    ("torch==2.14.1", ARM): (LLVM, ACCELERATE, ""),
    ("ctranslate2==4.9.5", ARM): ("", ACCELERATE, ""),
    ("faiss-cpu==1.15.1", ARM): (LLVM, ACCELERATE, ""),
    ("scikit-learn==1.9.1", ARM): (LLVM, "", ""),
    ("lightgbm==4.7.0", ARM): ("llvm", "", ""),
    ("onnxruntime==1.20.1", ARM): ("", "", ""),  # universal
    ("torch==2.2.2", X86): ("intel 5.0.20220623", "mkl 2022.2 static", "3.3.2 omp static"),
    ("ctranslate2==4.9.5", X86): ("intel 5.0.20230428", "mkl 2023.2 static", "3.5.3 omp static"),
    ("faiss-cpu==1.13.2", X86): (LLVM, ACCELERATE, ""),
    ("scikit-learn==1.9.1", X86): (LLVM, "", ""),
    ("mxnet==1.9.1", X86): ("", ACCELERATE, "2.4.4 seq static"),
    ("mkl==2023.2.2", X86): ("intel", "mkl 2023.2 shared, mkl shared", ""),
}
WINDOWS_WHEELS = [wheel for wheel in EXPECTED_LIBRARIES if wheel[1] == WIN]
MACOS_WHEELS = [wheel for wheel in EXPECTED_LIBRARIES if wheel[1] != WIN]
# Delay-loaded DLLs that `llvm-readobj --coff-imports` lists, and that pefile does not find.
MISSED_BY_DELVEWHEEL = {
    "mkl_intel_thread.3.dll": {"mkl_core.3.dll", "libiomp5md.dll"},
    "mkl_tbb_thread.3.dll": {"mkl_core.3.dll", "tbb12.dll"},
    "mkl_sequential.3.dll": {"mkl_core.3.dll"},
}
# delocate runs Apple's otool as `otool -arch all -m -L FILE`.
OTOOL_SCRIPT = """#!/bin/sh
case $4 in -L) flag=--dylibs-used;; -D) flag=--dylib-id;; -l) flag=--private-headers;; esac
exec llvm-objdump --macho --arch=all $flag "$5"
"""


def download_wheel(context, requirement, platform):
    def populate_cache_entry(directory):
        flags = ("--no-deps", "--only-binary=:all:", "--python-version=3.11", "--dest", directory)
        pip_command = sys.executable, "-m", "pip", "download", *flags
        run_command(*pip_command, "--platform", platform, requirement)

    key = f"{requirement}-{platform}"
    return next(ensure_cache_entry(context, "test-wheels", key, populate_cache_entry).iterdir())


def format_libraries(rows):
    return ", ".join(" ".join(filter(None, row)) for row in rows)


@pytest.fixture
def site_packages(request, context, tmp_path):
    with zipfile.ZipFile(download_wheel(context, *request.param)) as zip_file:
        zip_file.extractall(tmp_path / "site")
    yield tmp_path / "site"
    shutil.rmtree(tmp_path / "site")


@pytest.mark.parametrize("wheel", EXPECTED_LIBRARIES, ids="-".join)
def test_detected_libraries_match_the_table(context, wheel):
    report = doctor(download_wheel(context, *wheel))
    assert (
        format_libraries((item.family, item.version) for item in report.openmp if item.loaded),
        format_libraries((item.vendor, item.version, item.linkage) for item in report.blas),
        format_libraries((item.version, item.runtime, item.linkage) for item in report.onednn),
    ) == EXPECTED_LIBRARIES[wheel]
    assert report.unread == ()
    assert report.ok == (wheel != ("torch==2.2.2", X86))  # it is tagged 10.9, and needs 10.13


@pytest.mark.parametrize("site_packages", WINDOWS_WHEELS, ids="-".join, indirect=True)
def test_needed_dlls_match_delvewheel(site_packages):
    from delvewheel._dll_utils import get_direct_needed

    paths = [path for path in site_packages.rglob("*") if path.suffix in (".dll", ".pyd", ".exe")]
    binaries = Inventory(Directory(site_packages)).binaries
    assert paths and {site_packages / path for path in binaries} == set(paths)
    for path, binary in binaries.items():
        expected_names = {name.lower() for name in get_direct_needed(str(site_packages / path))}
        expected_names |= MISSED_BY_DELVEWHEEL.get(binary.name, set())
        assert set(binary.needed) == expected_names, path


@pytest.mark.skipif(not shutil.which("llvm-objdump"), reason="llvm-objdump must replace otool")
@pytest.mark.parametrize("site_packages", MACOS_WHEELS, ids="-".join, indirect=True)
def test_needed_names_and_resolved_paths_match_delocate(site_packages, tmp_path, monkeypatch):
    from delocate.libsana import get_dependencies

    (tmp_path / "otool").write_text(OTOOL_SCRIPT)
    (tmp_path / "otool").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    inventory = Inventory(Directory(site_packages))
    loader = Loader(inventory)
    nodes = {path: node for process in loader.processes for path, node in process.loaded.items()}
    assert nodes
    for path, binary in inventory.binaries.items():
        expected_paths = {name: target for target, name in get_dependencies(site_packages / path)}
        assert set(binary.needed) == set(expected_paths), path
        if path not in nodes:
            continue
        for name, expected_path in expected_paths.items():
            match = loader.find(nodes[path], name)
            actual_path = str(site_packages / match[0].path) if match else None
            is_bundled = expected_path and expected_path.startswith(str(site_packages))
            assert actual_path == (expected_path if is_bundled else None), path
