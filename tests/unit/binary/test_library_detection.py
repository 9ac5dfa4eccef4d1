"""OpenMP runtimes, BLAS libraries and oneDNN are detected from an ELF file's content."""

import sys

import pytest
from helpers.commands import run_command
from helpers.stub_artifacts import (
    RUNTIME_SOURCES,
    USES_OPENMP,
    Symlink,
    build_dependent,
    build_libdnnl,
    build_library,
    build_runtime,
    build_static_onednn,
    build_vendored_package,
    create_conda_package,
    create_wheel,
    generate_onednn_source,
    get_severities,
    write_files,
)

from toolkit.diagnose.doctor import doctor

COMMIT_HASH = "80afa71049cd69a3df32adcccb623b12cd7baa22"
OPENBLAS_SOURCE = 'const char a[] = "OPENBLAS_BLOCK_FACTOR", b[] = "OpenBLAS 0.3.30 DYNAMIC_ARCH";'
MKL_SOURCE = 'const char a[] = "MKL_CBWR", b[] = "Intel oneMKL FATAL ERROR: ";'
MKL_VERSION_SOURCE = """asm(".globl mkl_serv_get_version; mkl_serv_get_version:"
    "movq $2024, (%rdi); movl $2, 8(%rdi); ret");"""


def diagnose_binary(directory, content, name="libx.so"):
    return doctor(write_files(directory, {name: content}) / name)


@pytest.mark.parametrize("family", RUNTIME_SOURCES)
@pytest.mark.parametrize("soname", ["libgomp.so.1", "libgomp-a34b3233.so.1", "libthreads.so"])
def test_runtime_is_detected_under_any_name(tmp_path, family, soname):
    path = create_wheel(tmp_path, build_vendored_package("demo", family, soname))
    (runtime,) = doctor(path).openmp
    assert (runtime.family, runtime.soname, runtime.linkage) == (family, soname, "shared")
    assert (runtime.path, runtime.package) == (f"demo.libs/{soname}", "demo 1.0")
    assert runtime.chains == (("demo/libcore.so",),)


@pytest.mark.parametrize("family", RUNTIME_SOURCES)
def test_static_runtime_with_hidden_symbols_is_detected(tmp_path, family):
    content = build_library(RUNTIME_SOURCES[family], flags=("-fvisibility=hidden",))
    (runtime,) = diagnose_binary(tmp_path, content).openmp
    assert (runtime.family, runtime.linkage, runtime.loaded) == (family, "static", True)


@pytest.mark.parametrize(
    "source",
    [
        'void GOMP_parallel(void) {} void __kmpc_fork_call(void) {} const char s[] = "@(#) Intel(R)'
        ' OMP version: 5.0", t[] = "Intel(R) OMP library type: stub";',
        'const char *s = "GOMP_SPINCOUNT", *t = "KMP_DUPLICATE_LIB_OK", *u = "MKL_CBWR";',
        "__attribute__((weak)) int omp_get_level(void); int f(void) { return omp_get_level(); }",
        'const char *s = "oneDNN v3.1.0", *t = "N/A", *u = "dnnl_memory";',
    ],
    ids=["stub runtime", "variable names", "weak import", "version string"],
)
def test_similar_strings_and_symbols_are_not_detected(tmp_path, source):
    report = diagnose_binary(tmp_path, build_library(source, version_script="OMP_1.0 { *; };"))
    assert report.openmp + report.blas + report.onednn + report.findings == ()


@pytest.mark.parametrize("flags", [(), ("-Wl,-z,pack-relative-relocs",)], ids=["RELA", "RELR"])
@pytest.mark.parametrize("commit", ["N/A", COMMIT_HASH])
def test_stripped_static_onednn_is_detected(tmp_path, flags, commit):
    content = build_static_onednn("2.4.4", flags, cpu=4, commit=commit)
    (onednn,) = diagnose_binary(tmp_path, content).onednn
    assert (onednn.version, onednn.linkage, onednn.runtime) == ("2.4.4", "static", "tbb")


def test_onednn_is_detected_in_a_non_pie_executable(tmp_path):
    source = generate_onednn_source() + "int main(void) {}"
    executable = build_library(source, flags=("-no-pie", "-fno-pic"))
    assert diagnose_binary(tmp_path, executable, "tool").onednn[0].version == "3.7.2"


def test_onednn_without_its_version_struct_has_no_version(tmp_path):
    content = build_library('const char a[] = "onednn_verbose,", b[] = "ref:any", c[] = "v3.1.0";')
    (onednn,) = diagnose_binary(tmp_path, content).onednn
    assert (onednn.version, onednn.runtime) == (None, None)


@pytest.mark.parametrize(
    ("source", "name", "expected"),
    [
        (OPENBLAS_SOURCE, "libscipy_openblas64_-32a4b2a6.so", ("openblas", "shared", "0.3.30")),
        (OPENBLAS_SOURCE, "libmxnet.so", ("openblas", "static", "0.3.30")),
        (MKL_SOURCE, "libtorch_cpu.so", ("mkl", "static", None)),
        (MKL_VERSION_SOURCE, "libmkl_core.so.2", ("mkl", "shared", "2024.2")),
        (MKL_SOURCE, "libmklml_gnu.so", ("mklml", "shared", None)),
        ("void sgemm_(void) {}", "libblas.so.3", ("blas", "shared", None)),
    ],
)
def test_blas_vendor_linkage_and_version_are_detected(tmp_path, source, name, expected):
    (blas,) = diagnose_binary(tmp_path, build_library(source), name).blas
    assert (blas.vendor, blas.linkage, blas.version) == expected


@pytest.mark.parametrize("extension", [".conda", ".tar.bz2"])
def test_external_libraries_have_no_path(tmp_path, extension):
    libdnnl = build_libdnnl("intel", dependencies=(build_library(soname="libmklml_intel.so"),))
    files = {"lib/libdnnl.so.3.7": libdnnl, "lib/libdnnl.so.3": Symlink("libdnnl.so.3.7")}
    report = doctor(create_conda_package(tmp_path, files, extension=extension)).to_json()
    assert [(entry["family"], entry["path"]) for entry in report["openmp"]] == [("intel", None)]
    assert [(entry["vendor"], entry["path"]) for entry in report["blas"]] == [("mklml", None)]
    assert [(entry["path"], entry["openmp"]) for entry in report["onednn"]] == [
        ("lib/libdnnl.so.3.7", "intel")
    ]


def test_runtime_that_is_selected_at_run_time_is_unknown(tmp_path):
    expected = {"openmp-unknown": "note"}
    assert get_severities(diagnose_binary(tmp_path, build_library(USES_OPENMP))) == expected
    mkl_report = diagnose_binary(tmp_path, build_library(MKL_SOURCE), "libmkl_rt.so.2")
    assert get_severities(mkl_report) == expected
    assert get_severities(diagnose_binary(tmp_path, build_dependent(build_runtime("gnu")))) == {}


def test_new_blas_table_entry_is_recognized_by_its_library_name(tmp_path):
    library = build_library(dependencies=(build_library(soname="libacme.so.1"),))
    path = create_wheel(tmp_path, {"a.so": library})
    code = f"""
from toolkit.model import blas
acme = blas.Blas(name="acme", flag_value="acme", rank=9, platforms=(), libraries={{"gomp": "acme"}})
blas.BLAS_LIBRARIES += (acme,)
from toolkit.diagnose.doctor import doctor
print(doctor({str(path)!r}).blas[0].vendor)
"""
    assert run_command(sys.executable, "-c", code).stdout == "acme\n"
