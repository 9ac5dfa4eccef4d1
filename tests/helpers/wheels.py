"""Conda packages to convert to wheels, and environments in which wheels are installed."""

import hashlib
import io
import json
import os
import shutil
import sys
import tarfile
import tempfile
import venv
import zipfile
from email.parser import BytesParser
from pathlib import Path

import zstandard
from packaging.requirements import Requirement

from helpers import stub_artifacts
from helpers.built_packages import extract_package
from helpers.commands import DATA_DIRECTORY, run_command, run_toolkit, spawn_toolkit
from toolkit.conda import tools
from toolkit.core.context import Context
from toolkit.model.variant import find_variant

BLAS_LIBRARIES = {
    "gomp_noblas": [],
    "iomp5_noblas": [],
    "gomp_cblas": ["libscipy_openblas.so"],
    "iomp5_cblas": ["libscipy_openblas.so"],
    "gomp_mklml": ["libmklml_gnu.so"],
    "iomp5_mklml": ["libmklml_intel.so"],
}
_SGEMM_SOURCE = """
int dnnl_sgemm(char transpose_a, char transpose_b, long m, long n, long k, float alpha,
        const float *a, long lda, const float *b, long ldb, float beta, float *c, long ldc) {
    for (long i = 0; i < m * n; ++i)
        for (long j = 0; j < k; ++j) c[i] += a[i / n * lda + j] * b[j * ldb + i % n];
    return 0;
}
"""
_CMAKE_CONFIG = 'include("${CMAKE_CURRENT_LIST_DIR}/dnnl-targets.cmake")'
_CMAKE_TARGETS = """\
add_library(DNNL::dnnl SHARED IMPORTED)
file(GLOB configuration_files "${CMAKE_CURRENT_LIST_DIR}/dnnl-targets-*.cmake")
foreach(configuration_file IN LISTS configuration_files)
  include("${configuration_file}")
endforeach()
"""


def create_stub_packages(directory, variant_name="gomp_noblas"):
    """Create the library and the development package of a variant without a BLAS.

    The library implements only sgemm. Its wheels pass `verify --no-consumers`.
    """
    runtime = find_variant(variant_name, "linux-64").runtime
    pins = runtime.get_pins("linux-64")
    index = {"version": "3.7.2", "build": f"{variant_name}_h0123abc_0"}
    library = stub_artifacts.build_libdnnl(runtime.family, extra_source=_SGEMM_SOURCE)
    library_files = {
        "lib/libdnnl.so.3": library,
        "share/doc/dnnl/LICENSE": "none",
        "share/doc/dnnl/THIRD-PARTY-PROGRAMS": "none",
    }
    devel_files = {
        "lib/cmake/dnnl/dnnl-config.cmake": _CMAKE_CONFIG,
        "lib/cmake/dnnl/dnnl-config-version.cmake": "set(PACKAGE_VERSION_COMPATIBLE TRUE)",
        "lib/cmake/dnnl/dnnl-targets.cmake": _CMAKE_TARGETS,
    }
    for include_root in "include", "include/onednn", "include/mkldnn":
        devel_files |= stub_artifacts.generate_headers(include_root)
    requirements = {"depends": pins.depends, "constrains": pins.constrains}
    stub_artifacts.create_conda_package(
        directory, library_files, "libonednn", **requirements, **index
    )
    depends = [f"libonednn 3.7.2 {index['build']}"]
    stub_artifacts.create_conda_package(directory, devel_files, "onednn", depends=depends, **index)
    return directory


def repack_package(package_path, directory, edit=lambda root: None, name=None, **index):
    """Copy a .conda file to `directory`, after `edit(root)` and with `index` in its index.json."""
    directory.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as temp_directory:
        root = extract_package(package_path, temp_directory)
        index_path = root / "info/index.json"
        index_path.write_text(json.dumps(json.loads(index_path.read_text()) | index))
        edit(root)
        return _pack_package(root, directory / (name or package_path.name))


def _pack_package(root, package_path):
    with zipfile.ZipFile(package_path, "w") as package:
        for section in "info", "pkg":
            buffer = io.BytesIO()
            with tarfile.open(fileobj=buffer, mode="w") as archive:
                for path in root.iterdir():
                    if (path.name == "info") == (section == "info"):
                        archive.add(path, path.name)
            content = zstandard.compress(buffer.getvalue(), 1)
            package.writestr(f"{section}-{package_path.stem}.tar.zst", content)
    return package_path


def run_wheel(*paths, output, **options):
    return run_toolkit("wheel", *paths, "-o", output, "--no-consumers", "--json", **options)


def assert_wheels_are_reproducible(input_path, temp_directory):
    hashes = []
    for seed, timezone in enumerate(["UTC", "Asia/Tokyo"]):
        (directory := temp_directory / str(seed)).mkdir()
        env = {"TZ": timezone, "PYTHONHASHSEED": seed, "TMPDIR": directory}
        spawn_toolkit("wheel", input_path, "-o", "output", "--no-consumers", env=env, cwd=directory)
        paths = (directory / "output").iterdir()
        hashes.append({path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths})
    assert hashes[0] == hashes[1]
    assert len(hashes[0]) >= 3


def extract_wheels(wheel_paths, root):
    """Extract each wheel into `root/DISTRIBUTION`, with the layout of `pip install --target`."""
    for wheel_path in wheel_paths:
        directory = root / wheel_path.name.partition("-")[0]
        with zipfile.ZipFile(wheel_path) as wheel:
            names = [name for name in wheel.namelist() if "omptarget" not in name]  # large, unused
            wheel.extractall(directory, names)
        for lib_directory in directory.glob("*.data/data/lib"):
            lib_directory.rename(directory / "lib")
    return root


def run_probe(python_command, code="", env=None, wrapper=()):
    """Run `code`, then a gemm through `load()`. Return wheel_probe.py's report and the output."""
    env = {"LD_LIBRARY_PATH": "", "ONEDNN_VERBOSE": "1", "OMP_NUM_THREADS": "2"} | (env or {})
    result = run_command(
        *wrapper, *python_command, DATA_DIRECTORY / "wheel_probe.py", code, env=env
    )
    report = json.loads(next(line for line in result.stdout.splitlines() if line.startswith("{")))
    return report | {"stdout": result.stdout, "stderr": result.stderr}


def format_load_call(library_path):
    return f"ctypes.CDLL({str(library_path)!r})"


def assert_variant_works(report, variant):
    assert (report["error"], report["variant"], report["is_correct"]) == (None, variant, True)
    (runtime_path,) = report["runtimes"]
    assert Path(runtime_path).name.startswith(f"lib{variant.partition('_')[0]}.so")
    assert (report["blas"], len(report["onednn"])) == (BLAS_LIBRARIES[variant], 1)


def assert_gemm_binds_to_blas(environment, variant):
    """The dynamic loader logs the library to which it binds libdnnl's cblas_sgemm."""
    report = run_probe(environment.python_command, env={"LD_DEBUG": "bindings"})
    assert_variant_works(report, variant)
    bound_paths = [
        line.split(" to ")[1].split(" [")[0]
        for line in report["stderr"].splitlines()
        if "libdnnl.so.3 [0] to " in line and "cblas_sgemm'" in line
    ]
    assert [Path(path).name for path in bound_paths] == BLAS_LIBRARIES[variant]


class SitePackages:
    """A site-packages directory of hard links into the result of `extract_wheels`."""

    def __init__(self, extracted_wheels, path):
        self._extracted_wheels, self.path = extracted_wheels, path
        self.python_command = [sys.executable, "-S", "-B", "-P"]
        self.env = {"PYTHONPATH": path}

    def install(self, extras="", name="onednn_kit"):
        """Install a distribution and its requirements. `extras` is comma-separated."""
        source = self._extracted_wheels / name
        if source.is_dir() and not list(self.path.glob(f"{name}-*.dist-info")):
            shutil.copytree(source, self.path, copy_function=os.link, dirs_exist_ok=True)
        marker_envs = [{"extra": extra} for extra in extras.split(",")]
        for metadata_path in source.glob("*.dist-info/METADATA"):
            metadata = BytesParser().parsebytes(metadata_path.read_bytes())
            for requirement in map(Requirement, metadata.get_all("Requires-Dist", [])):
                if not requirement.marker or any(map(requirement.marker.evaluate, marker_envs)):
                    self.install(name=requirement.name.replace("-", "_"))
        return self

    def write_file(self, name, content):
        """Replace a file. Writing into it would modify the other hard links too."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(content)
        return path

    def run_probe(self, code="", wrapper=(), **env):
        return run_probe(self.python_command, code, self.env | env, wrapper)

    def run_module(self, *flags, check=True, **env):
        command = *self.python_command, "-m", "onednn_kit", *flags
        return run_command(*command, env=self.env | env, check=check)

    def configure_cmake_project(self, directory, path_variable, env):
        """Configure a project that prints the location of DNNL::dnnl."""
        (directory / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.21)\nproject(demo NONE)\n"
            "find_package(dnnl 3 CONFIG REQUIRED)\n"
            'get_target_property(location DNNL::dnnl LOCATION)\nmessage(STATUS "${location}")\n'
        )
        path_flag = f"-D{path_variable}={self.run_module('--cmake-dir').stdout.strip()}"
        command = "cmake", "-GNinja", "-S", directory, "-B", directory / "build", path_flag
        return run_command(*command, env=env, check=False)


class VirtualEnvironment:
    """A new virtual environment, into which pip or uv installs from `wheel_directories`."""

    def __init__(self, path, installer, wheel_directories):
        venv.create(path, symlinks=True)
        self.path, self._is_uv = path, installer == "uv"
        self.python_command = [path / "bin/python", "-I"]
        self.index_flags = ["--no-index", *(f"--find-links={path}" for path in wheel_directories)]
        self.pip_command = [sys.executable, "-m", "pip", "--python", self.python_command[0]]
        self._env = {"VIRTUAL_ENV": path, "UV_CACHE_DIR": wheel_directories[0].parent / "uv-cache"}
        self._installer_command = self.pip_command
        if self._is_uv:
            with Context() as context:
                self._installer_command = [
                    tools.ensure_environment(context, "uv") / "bin/uv",
                    "pip",
                ]

    def run_installer(self, *args):
        return run_command(*self._installer_command, *args, env=self._env)

    def install(self, *requirements):
        self.run_installer("install", "-q", *self.index_flags, *requirements)
        return self

    def uninstall(self, name):
        self.run_installer("uninstall", "-q", *([] if self._is_uv else ["-y"]), name)
