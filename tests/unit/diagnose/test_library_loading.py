"""Libraries that cannot load. Where possible, the real loader is the oracle."""

import sys

import pytest
from helpers.commands import run_command, run_toolkit
from helpers.stub_artifacts import (
    CALLS_GEMM,
    SITE_PACKAGES,
    USES_OPENMP,
    build_dependent,
    build_library,
    build_runtime,
    create_conda_package,
    create_wheel,
    generate_wheel_metadata,
    get_severities,
    install_conda_files,
    install_pip_files,
    write_files,
)

from toolkit.diagnose.analysis.host import Host
from toolkit.diagnose.doctor import doctor
from toolkit.diagnose.verify import verify

MODULE_SOURCE = "void PyInit_ext(void) {}"
MKL_SOURCE = "int mkl_serv_get_version(void) { return 0; } void cblas_sgemm(void) {}"
ORIGIN = "$ORIGIN"
MISSING_ERROR = {"library-missing": "error"}


def can_dlopen(path):
    return (
        run_command(
            sys.executable, "-c", f"import ctypes; ctypes.CDLL('{path}')", check=False
        ).exit_code
        == 0
    )


def build_module(*dependencies, source=CALLS_GEMM, **options):
    return build_library(MODULE_SOURCE + source, dependencies=dependencies, **options)


def build_versioned_library(soname, version):
    return build_library("void f(void) {}", soname, version_script=f"{version} {{ f; }};")


def build_versioned_dependent(soname, version, **options):
    return build_module(
        build_versioned_library(soname, version),
        source="void f(void); void g(void) { f(); }",
        **options,
    )


@pytest.mark.parametrize(
    "soname", ["libmkl_core.so.1", "libmkl_gnu_thread.so.1", "libdnnl.so.77", "libgfortran.so.1"]
)
def test_absent_library_is_an_error(tmp_path, soname):
    other_soname = soname.rpartition(".")[0] + ".2"
    write_files(
        tmp_path,
        {
            "ext.so": build_module(build_library(MKL_SOURCE, soname), rpath=ORIGIN),
            other_soname: build_library(MKL_SOURCE, other_soname),
        },
    )
    (finding,) = (finding for finding in doctor(tmp_path).findings if finding.severity == "error")
    assert (finding.code, finding.path) == ("library-missing", "ext.so")
    assert soname in finding.message and f"{other_soname} is another version" in finding.message
    assert not can_dlopen(tmp_path / "ext.so")
    write_files(tmp_path, {soname: build_library(MKL_SOURCE, soname)})
    assert can_dlopen(tmp_path / "ext.so") and doctor(tmp_path).ok


def test_untracked_libraries_and_sysroot_are_not_reported(tmp_path):
    files = {"ext.so": build_module(build_library(MKL_SOURCE, "libcuda.so.77"))}
    files["x86_64/sysroot/lib/a.so"] = build_module(build_library(MKL_SOURCE, "libmkl_rt.so.77"))
    files["libgpu_adapter.so"] = build_library(dependencies=(build_library(soname="libsvml.so"),))
    assert get_severities(write_files(tmp_path, files)) == {}


def test_system_library_is_found_by_file_name(tmp_path):
    """numba asks for libgomp.so.1.0.0, which is in no cache."""
    files = {
        "a.so": build_dependent(build_runtime("gnu", "libgomp.so.1.0.0")),
        "b.so": build_dependent(build_runtime("gnu")),
    }
    assert can_dlopen(write_files(tmp_path, files) / "a.so") and get_severities(tmp_path) == {}


def test_library_on_no_search_path_is_an_error(tmp_path, monkeypatch):
    mkl = build_library(MKL_SOURCE, "libmkl_rt.so.77")
    install_pip_files(tmp_path, "mkl", {"../../libmkl_rt.so.77": mkl})
    install_pip_files(tmp_path, "demo", {"demo/ext.so": build_module(mkl)})
    assert get_severities(tmp_path)["library-missing"] == "error"
    assert not can_dlopen(tmp_path / SITE_PACKAGES / "demo/ext.so")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "lib"))
    assert can_dlopen(
        tmp_path / SITE_PACKAGES / "demo/ext.so"
    ) and "library-missing" not in get_severities(tmp_path)


@pytest.mark.parametrize(
    ("owner", "name", "severity"),
    [("demo", "demo/load.py", None), ("demo", "demo/a.so", None), ("other", "a/a.so", "warning")],
)
def test_library_loaded_earlier_lowers_severity(tmp_path, owner, name, severity):
    blas = build_library(MKL_SOURCE, "libopenblas.so.77")
    opener = (
        "CDLL('libopenblas.so.77')"
        if name.endswith(".py")
        else build_module(blas, rpath="$ORIGIN/..")
    )
    files = {"demo": {"demo/ext.so": build_module(blas)}, "blas": {"libopenblas.so.77": blas}}
    files.setdefault(owner, {})[name] = opener
    for package, package_files in files.items():
        install_pip_files(tmp_path, package, package_files)
    assert get_severities(tmp_path).get("library-missing") == severity


def test_frozen_application_searches_its_own_directory(tmp_path):
    blas = build_library(MKL_SOURCE, "libopenblas.so.77")
    write_files(
        tmp_path, {"_internal/a/ext.so": build_module(blas), "_internal/libopenblas.so.77": blas}
    )
    assert get_severities(tmp_path) == MISSING_ERROR
    write_files(tmp_path, {"_internal/base_library.zip": ""})
    assert "library-missing" not in get_severities(tmp_path)


@pytest.mark.parametrize(
    ("soname", "requirements", "severity"),
    [
        ("libmklml_intel.so", [], "error"),
        ("libmkl_rt.so.2", ["numpy"], "warning"),
        ("libmkl_rt.so.2", ["numpy", "MKL >=2024"], "warning"),
        ("libgomp.so.1", [], "warning"),
        ("libgomp.so.1", ["mkl"], "warning"),
        ("libgomp.so.1", ["torch"], "warning"),
        ("libgomp-e985bcbb.so.1", ["torch"], "error"),
        ("libstdc++.so.6", [], None),
    ],
)
def test_wheel_must_bundle_or_require_library(tmp_path, soname, requirements, severity):
    files = {
        "demo/ext.so": build_module(build_library(MKL_SOURCE, soname), source="")
    } | generate_wheel_metadata(*requirements)
    (report,) = verify([create_wheel(tmp_path, files)])
    assert get_severities(report) == ({"library-missing": severity} if severity else {})


def test_conda_package_must_depend_on_its_blas(tmp_path):
    files = {"lib/a.so": build_module(build_library(MKL_SOURCE, "libcblas.so.3"))}
    assert get_severities(create_conda_package(tmp_path, files)) == {"library-missing": "warning"}
    assert get_severities(create_conda_package(tmp_path, files, depends=["libcblas >=3.9"])) == {}


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
@pytest.mark.parametrize("symbol", ["iJIT_NotifyEvent", "sgemm_batch_"])
def test_symbol_removed_from_library_is_an_error(tmp_path, symbol, hash_style):
    flags = (f"-Wl,--hash-style={hash_style}",)
    old_library = build_library(
        f"{MKL_SOURCE} void {symbol}(void) {{}}", "libmkl_core.so.2", flags=flags
    )
    source = (
        f"void {symbol}(void), PyErr_Clear(void); void f(void) {{ {symbol}(); PyErr_Clear(); }}"
    )
    files = {
        "ext.so": build_module(old_library, source=source, rpath=ORIGIN),
        "libmkl_core.so.2": old_library,
    }
    tree = write_files(tmp_path / "tree", files)
    assert can_dlopen(tree / "ext.so") and get_severities(tree) == {}
    files["libmkl_core.so.2"] = build_library(MKL_SOURCE, "libmkl_core.so.2", flags=flags)
    assert not can_dlopen(write_files(tree, files) / "ext.so")
    for path in tree, create_wheel(tmp_path, files):
        (finding,) = doctor(path).findings
        assert (finding.code, finding.severity) == ("symbol-missing", "error")
        assert f"needs {symbol}, which" in finding.message


def test_module_not_linked_to_its_runtime_is_reported(tmp_path):
    write_files(tmp_path, {"ext.so": build_module(source=USES_OPENMP)})
    assert (
        not can_dlopen(tmp_path / "ext.so")
        and get_severities(tmp_path)["symbol-missing"] == "error"
    )
    write_files(tmp_path, {"other/libgomp.so.1": build_runtime("gnu")})
    assert get_severities(tmp_path)["symbol-missing"] == "warning"


def test_weak_and_unresolvable_symbols_are_not_reported(tmp_path):
    blas = build_library(MKL_SOURCE, "libopenblas.so.77")
    weak_source = (
        "void cblas_new(void) __attribute__((weak)); void f(void) { if (cblas_new) cblas_new(); }"
    )
    gpu_source = "void cuInit(void); void f(void) { cuInit(); }"
    files = {
        "libopenblas.so.77": blas,
        "weak.so": build_module(blas, source=weak_source, rpath=ORIGIN),
        "gpu.so": build_module(
            blas, build_library("int cuInit;", "libcuda.so.77"), source=gpu_source, rpath=ORIGIN
        ),
    }
    assert get_severities(write_files(tmp_path, files)) == {}


@pytest.mark.parametrize(
    ("soname", "version_prefix", "code"),
    [
        ("libstdc++.so.6", "GLIBCXX_3.4", "libstdcxx-too-old"),
        ("libstdc++.so.6", "CXXABI_1.3", "libstdcxx-too-old"),
        ("libgfortran.so.5", "GFORTRAN_1", "symbol-missing"),
    ],
)
def test_missing_symbol_version_is_an_error(tmp_path, soname, version_prefix, code):
    files = {"ext.so": build_versioned_dependent(soname, f"{version_prefix}.98", rpath=ORIGIN)}
    write_files(tmp_path, files | {soname: build_versioned_library(soname, f"{version_prefix}.97")})
    (finding,) = doctor(tmp_path).findings
    assert (finding.code, finding.severity, finding.path) == (code, "error", soname)
    assert f"{version_prefix}.98" in finding.message and not can_dlopen(tmp_path / "ext.so")
    write_files(tmp_path, {soname: build_versioned_library(soname, f"{version_prefix}.98")})
    assert can_dlopen(tmp_path / "ext.so") and get_severities(tmp_path) == {}


@pytest.mark.parametrize(
    ("soname", "version", "code"),
    [
        ("libstdc++.so.6", "GLIBCXX_3.4.99", "libstdcxx-too-old"),
        ("libgomp.so.1", "OMP_9.9", "openmp-too-old"),
        ("libm.so.6", "GLIBC_2.99", "glibc-too-old"),
    ],
)
def test_outdated_host_library_is_an_error(tmp_path, soname, version, code):
    files = {"ext.so": build_versioned_dependent(soname, version)}
    tree = write_files(tmp_path / "tree", files)
    assert not can_dlopen(tree / "ext.so") and get_severities(tree) == {code: "error"}
    assert code not in get_severities(create_wheel(tmp_path, files, tag="linux_x86_64"))


def test_outdated_cxx_runtime_of_other_module_is_a_warning(tmp_path):
    name = "libstdc++.so.6"
    for directory, version in ("a", "GLIBCXX_3.4.97"), ("b", "GLIBCXX_3.4.98"):
        files = {
            "ext.so": build_versioned_dependent(name, version, rpath=ORIGIN),
            name: build_versioned_library(name, version),
        }
        write_files(tmp_path / directory, files)
    assert get_severities(tmp_path) == {"libstdcxx-too-old": "warning"}


@pytest.mark.parametrize(
    ("tag", "is_error"),
    [("manylinux2014", True), ("manylinux_2_28", True), ("manylinux_2_34", False)],
)
def test_cxx_versions_are_checked_against_manylinux_tag(tmp_path, tag, is_error):
    files = {"ext.so": build_versioned_dependent("libstdc++.so.6", "GLIBCXX_3.4.29")}
    (report,) = verify([create_wheel(tmp_path, files, tag=f"{tag}_x86_64")])
    assert get_severities(report) == ({"libstdcxx-too-old": "error"} if is_error else {})
    assert "libstdcxx-too-old" in report.checks


@pytest.mark.parametrize(("glibc", "severity"), [((2, 40), "warning"), ((2, 41), "error")])
def test_executable_stack_severity_depends_on_host_glibc(tmp_path, monkeypatch, glibc, severity):
    monkeypatch.setattr(Host, "glibc_version", glibc)
    flags = ("-Wl,-z,execstack",)
    write_files(tmp_path, {"tool": build_library("int main(void) {}", flags=(*flags, "-pie"))})
    assert "executable-stack" not in get_severities(tmp_path)
    write_files(tmp_path, {"liba.so": build_library(flags=flags)})
    assert get_severities(tmp_path)["executable-stack"] == severity


@pytest.mark.parametrize(
    ("component", "opened_components"),
    [("core", ["avx2", "def"]), ("rt", ["core"]), ("rt", ["intel_thread", "sequential"])],
)
def test_missing_mkl_component_is_an_error(tmp_path, component, opened_components):
    names = [f"libmkl_{opened_component}.so.77" for opened_component in opened_components]
    strings = "".join(f'const char *n{index} = "{name}";' for index, name in enumerate(names))
    mkl = build_library(MKL_SOURCE + strings, f"libmkl_{component}.so.77")
    write_files(
        tmp_path, {"ext.so": build_module(mkl, rpath=ORIGIN), f"libmkl_{component}.so.77": mkl}
    )
    write_files(tmp_path, {f"elsewhere/{names[-1]}": build_library()})
    finding = doctor(tmp_path).findings[0]
    assert (finding.code, finding.severity) == ("library-missing", "error")
    assert all(name in finding.message for name in names)
    assert doctor(write_files(tmp_path, {names[-1]: build_library()})).ok


def test_two_mkls_exporting_same_symbols_are_a_warning(tmp_path):
    shared_files = {
        f"lib/libmkl_{component}.so.2": build_library(MKL_SOURCE)
        for component in ("core", "intel_lp64")
    }
    hidden_library = build_library(
        MKL_SOURCE + 'char *a = "MKL_CBWR", *b = "MKL FATAL ERROR";', version_script="{local: *;};"
    )
    assert (
        get_severities(
            write_files(tmp_path, shared_files | {"lib/libframework.so": hidden_library})
        )
        == {}
    )
    write_files(tmp_path, {"lib/libframework.so": build_library(MKL_SOURCE)})
    assert get_severities(tmp_path) == {"mkl-duplicate": "warning"}


def test_mkl_version_stored_through_r12_is_detected(tmp_path):
    source = r"""__asm__(".globl mkl_serv_get_version\n mkl_serv_get_version:\n"
        "movl $2023, (%r12)\n movl $0, 4(%r12)\n movl $2, 8(%r12)\n ret");"""
    assert (
        doctor(write_files(tmp_path, {"liba.so": build_library(source)})).blas[0].version
        == "2023.2"
    )


@pytest.mark.parametrize(
    ("source", "threading"),
    [
        ('char *b = "OpenBLAS blas_thread_init: pthread_create failed";', "pthreads"),
        (USES_OPENMP, "openmp"),
        ("", "sequential"),
    ],
)
def test_openblas_threading_is_reported(tmp_path, source, threading):
    write_files(
        tmp_path,
        {"lib/libopenblas.so": build_library(f'char *a = "OPENBLAS_BLOCK_FACTOR"; {source}')},
    )
    assert f"openblas {threading}" in run_toolkit("doctor", tmp_path).stdout


@pytest.mark.parametrize(
    ("install", "install_root"), [(install_pip_files, SITE_PACKAGES), (install_conda_files, "")]
)
@pytest.mark.parametrize("last_installed", ["alpha", "beta"])
def test_conflicting_file_belongs_to_package_with_matching_hash(
    tmp_path, install, install_root, last_installed
):
    copies = {name: build_library(f"{MKL_SOURCE} int {name};") for name in ("alpha", "beta")}
    for name, content in copies.items():
        install(tmp_path, name, {"liba.so": content})
    write_files(tmp_path / install_root, {"liba.so": copies[last_installed]})
    report = doctor(tmp_path)
    assert report.blas[0].package == f"{last_installed} 1.0"
    assert report.findings[0].fix.endswith(f"the copy of {last_installed} 1.0")
