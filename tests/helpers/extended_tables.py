"""A copy of the toolkit with one more runtime and one more BLAS, and stub packages for them."""

import shutil

from helpers import stub_artifacts
from helpers.commands import PROJECT_ROOT, spawn_toolkit

RUNTIME_ENTRY = """
ACME = Runtime(
    name="acomp", rank=3, platforms=(LINUX_64,), family="acme", title="Acme's",
    host_requirements=("acme-openmp",), package="acme-openmp", mutex_build="acme",
    soname="libacomp.so", link_libraries=("acomp",), banner="Acme", compatible_families=("gnu",),
    pip_requirement="acme-openmp>=1",
)
"""
BLAS_ENTRY = """
BLIS = Blas(
    name="blis", flag_value="blis", rank=3, platforms=(LINUX_64,),
    libraries={"gomp": "blis", "acomp": "blis"}, vendor="ANY", defines=("USE_CBLAS",),
    host_requirements=("blis",),
    pip_provider=PipBlasProvider(requirement="blis-lib>=1", library_path="blis_lib/libblis_pip.so"),
)
"""


class ExtendedToolkit:
    def __init__(self, directory):
        self._directory = directory
        model_directory = shutil.copytree(PROJECT_ROOT / "toolkit", directory / "toolkit") / "model"
        for file_name, table_start, constant, entry in [
            ("runtimes.py", "\nRUNTIMES = (", "ACME", RUNTIME_ENTRY),
            ("blas.py", "\nBLAS_LIBRARIES = (", "BLIS", BLAS_ENTRY),
        ]:
            path = model_directory / file_name
            head, tail = path.read_text().split(table_start)
            path.write_text(head + entry + table_start + tail.replace(")", f", {constant})", 1))
        self.pins_by_variant = {
            variant["name"]: {key: variant[key] for key in ("depends", "constrains")}
            for variant in self.run("variants", "--json").json["variants"]
        }

    def run(self, *args, exit_code=0):
        env = {"PYTHONPATH": self._directory}
        return spawn_toolkit(*args, cwd=self._directory, env=env, exit_code=exit_code)


def build_acme_runtime():
    source = stub_artifacts.RUNTIME_SOURCES["llvm"].replace("LLVM", "Acme")
    return stub_artifacts.build_library(source, "libacomp.so")


def build_blis(soname):
    return stub_artifacts.build_library("void cblas_sgemm(void) {}", soname)


def create_acomp_blis_packages(directory, pins, runtime):
    """Write `libonednn`, with `pins` and linked to `runtime`, and `onednn`. Return `directory`."""
    source = stub_artifacts.generate_onednn_source()
    source += stub_artifacts.USES_OPENMP + stub_artifacts.CALLS_GEMM
    dependencies = runtime, build_blis("libblis.so.4")
    library_files = {
        "lib/libdnnl.so.3": stub_artifacts.build_library(source, "libdnnl.so.3", dependencies),
        "share/doc/dnnl/LICENSE": "x",
        "share/doc/dnnl/THIRD-PARTY-PROGRAMS": "x",
    }
    development_files = {"lib/cmake/dnnl/dnnl-targets.cmake": ""}
    for include_root in "include", "include/onednn", "include/mkldnn":
        development_files |= stub_artifacts.generate_headers(include_root)
    build = "acomp_blis_h0_0"
    pins = pins | {"depends": [*pins.get("depends", ()), "blis"]}  # from blis's run_exports
    stub_artifacts.create_conda_package(
        directory, library_files, "libonednn", "3.7.2", build=build, **pins
    )
    depends = [f"libonednn 3.7.2 {build}"]
    stub_artifacts.create_conda_package(
        directory, development_files, "onednn", "3.7.2", build=build, depends=depends
    )
    return directory
