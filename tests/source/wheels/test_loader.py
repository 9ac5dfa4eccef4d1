"""`onednn_kit` with real oneDNN and real OpenMP runtimes."""

import shlex
from pathlib import Path

import pytest
from helpers.commands import run_command
from helpers.wheels import format_load_call

from toolkit.conda import tools
from toolkit.consumers.post_build import create_compiler_env
from toolkit.core.context import Context
from toolkit.wheels import binaries, libgomp

CONSUMER_SOURCE = """
#include <stdio.h>
#include <%s>
int main(void) { printf("%%d", dnnl_version()->major); }
"""


@pytest.fixture(scope="module")
def compiler_env():
    with Context() as context:
        return create_compiler_env(context)


@pytest.fixture
def old_libgomp(context):
    return tools.ensure_environment(context, "libgomp 9.*") / "lib/libgomp.so.1.0.0"


@pytest.fixture
def libomp(context):
    return tools.ensure_environment(context, "llvm-openmp") / "lib/libomp.so"


def test_import_loads_nothing_and_error_names_extras(site):
    error = site.install().run_probe()["error"]
    assert '--no-index --find-links WHEEL_DIRECTORY "onednn-kit[gomp]==3.' in error
    assert all(extra in error for extra in ("iomp5", "mklml", "cblas"))
    site.install("gomp,devel")
    report = site.run_probe("onednn_kit.get_lib_dir(); raise onednn_kit.LoadError('stop')")
    assert (report["error"], report["runtimes"], report["onednn"]) == ("stop", [], [])


@pytest.mark.parametrize(
    ("extras", "variable_value", "expected_variant"),
    [
        ("gomp,iomp5", "", "gomp_noblas"),
        ("gomp,iomp5", " Intel\r\n", "iomp5_noblas"),
        ("gomp,iomp5,mklml", "iomp5", "iomp5_mklml"),
        ("gomp,mklml,cblas", "", "gomp_mklml"),
        ("gomp,mklml,cblas", "none", "gomp_noblas"),
        ("iomp5,mklml", "", "iomp5_mklml"),
        ("iomp5,mklml", "GOMP, mklml", "gomp_mklml"),
    ],
)
def test_python_and_cmake_select_same_variant(
    site, compiler_env, extras, variable_value, expected_variant, tmp_path
):
    env = {"ONEDNN_KIT_VARIANT": variable_value}
    report = site.install(f"{extras},devel").run_probe(**env)
    assert (report["variant"], report["is_correct"]) == (expected_variant, True)
    assert len(report["runtimes"]) == 1
    result = site.configure_cmake_project(tmp_path, "dnnl_DIR", compiler_env | env)
    assert f"-- {report['onednn'][0]}\n" in result.stdout


def test_cmake_without_library_names_extra(site, compiler_env, tmp_path):
    site.install("devel")
    result = site.configure_cmake_project(tmp_path, "CMAKE_PREFIX_PATH", compiler_env)
    assert result.exit_code
    assert "onednn-kit[gomp,devel]" in result.stderr


@pytest.mark.parametrize(
    ("code", "variable_value", "expected_message"),
    [
        ("", "gpu", "ONEDNN_KIT_VARIANT: invalid value 'gpu'. Choose from: gomp, iomp5"),
        ("", "iomp5_mklml", 'not installed. Run: pip install "intel-openmp'),
        ("", "iomp5_mklml", '--no-index --find-links WHEEL_DIRECTORY "onednn-kit[iomp5,mklml]=='),
        ("", "gomp_iomp5", "has only gomp_noblas"),
        ("onednn_kit.load(); onednn_kit.load('noblas')", "", "already loaded gomp_cblas"),
        ("onednn_kit.get_include()", "", 'WHEEL_DIRECTORY "onednn-kit[devel]=='),
    ],
)
def test_unsatisfiable_request_raises_load_error(site, code, variable_value, expected_message):
    report = site.install("gomp,cblas").run_probe(code, ONEDNN_KIT_VARIANT=variable_value)
    assert expected_message in report["error"]


def test_argument_overrides_variable_and_selection_persists(site):
    code = "assert onednn_kit.load('intel') is onednn_kit.load()"
    report = site.install("gomp,iomp5").run_probe(code, ONEDNN_KIT_VARIANT="gomp")
    assert (report["variant"], len(report["runtimes"])) == ("iomp5_noblas", 1)


@pytest.mark.parametrize(
    ("argument", "variable_value", "expected_variant"),
    [
        ("gomp", "gomp_noblas", "gomp_noblas"),
        ("gomp", "none", "gomp_noblas"),
        ("noblas", "intel", "iomp5_noblas"),
        ("gomp", "iomp5_noblas", "gomp_mklml"),
    ],
)
def test_variable_narrows_compatible_argument(site, argument, variable_value, expected_variant):
    code = f"onednn_kit.load({argument!r})"
    report = site.install("gomp,iomp5,mklml").run_probe(code, ONEDNN_KIT_VARIANT=variable_value)
    assert (report["variant"], report["is_correct"]) == (expected_variant, True)


def test_loaded_runtime_determines_variant(site, old_libgomp):
    libiomp5 = site.install("gomp,iomp5,mklml").path / "lib/libiomp5.so"
    for runtime_path, expected_variant in (libiomp5, "iomp5_mklml"), (old_libgomp, "gomp_mklml"):
        report = site.run_probe(format_load_call(runtime_path))
        assert (report["variant"], report["is_correct"]) == (expected_variant, True)
        assert report["runtimes"] == [str(runtime_path)]
    report = site.run_probe(format_load_call(libiomp5), ONEDNN_KIT_VARIANT="gomp")
    assert "iomp5_mklml is installed and compatible" in report["error"]


@pytest.mark.parametrize(
    ("extras", "loaded_family", "expected_texts"),
    [
        ("iomp5", "gnu", ["GNU's", "libgomp.so.1", "Intel's", "libiomp5.so", "onednn-kit[gomp]"]),
        ("gomp", "intel", ["Intel's", "libiomp5.so", "GNU's", "libgomp.so.1", "onednn-kit[iomp5]"]),
        ("gomp,iomp5", "llvm", ["LLVM's", "libomp.so", "GNU's", "conda packages"]),
    ],
)
def test_runtime_conflict_names_both_runtimes_and_loads_nothing(
    context, site, extracted_wheels, libomp, extras, loaded_family, expected_texts
):
    runtime_path = {
        "gnu": libgomp.ensure_library(context),
        "intel": extracted_wheels / "intel_openmp/lib/libiomp5.so",
        "llvm": libomp,
    }[loaded_family]
    report = site.install(extras).run_probe(format_load_call(runtime_path))
    assert [text for text in expected_texts if text not in report["error"]] == []
    assert (report["runtimes"], report["onednn"]) == ([str(runtime_path)], [])


def test_conda_mutex_determines_runtime(site, libomp, tmp_path):
    for name in "conda-meta", "lib":
        (tmp_path / name).mkdir()
    (tmp_path / "lib/libgomp.so.1").symlink_to(libomp)
    site.install("gomp")
    for preload_code in "", format_load_call(libomp):
        code = f"sys.base_prefix = {str(tmp_path)!r}\n{preload_code}"
        # LD_LIBRARY_PATH emulates the RPATH of conda's python.
        report = site.run_probe(code, LD_LIBRARY_PATH=tmp_path / "lib")
        assert (report["is_correct"], report["runtimes"]) == (True, [str(libomp)])


def test_renamed_runtime_is_detected(context, site, old_libgomp):
    site.install("iomp5")
    renamed_path = site.write_file("other.libs/libthreads-1a2b.so", old_libgomp.read_bytes())
    run_command(binaries.ensure_patchelf(context), "--set-soname", renamed_path.name, renamed_path)
    assert "GNU's OpenMP runtime" in site.run_probe(format_load_call(renamed_path))["error"]
    report = site.install("gomp").run_probe(format_load_call(renamed_path))
    assert report["is_correct"]
    assert "cannot share it" in report["stderr"]


def test_gomp_wheel_works_without_system_libgomp(site):
    """The probe runs in a mount namespace in which each system copy is an empty file."""
    copies = {path.resolve() for path in Path("/usr").glob("lib*/**/libgomp.so.1")}
    mounts = "".join(f"mount --bind /dev/null {shlex.quote(str(path))} && " for path in copies)
    wrapper = "unshare", "--map-root-user", "--mount", "sh", "-c", f'{mounts}exec "$@"', "sh"
    code = (
        "try: ctypes.CDLL('libgomp.so.1'); sys.exit('libgomp is not hidden')\nexcept OSError: pass"
    )
    report = site.install("gomp").run_probe(code, wrapper=wrapper)
    bundled_path = site.path / "onednn_kit_gomp_noblas/lib/libgomp.so.1"
    assert (report["is_correct"], report["runtimes"]) == (True, [str(bundled_path)])


@pytest.mark.parametrize("directory", ["other/lib", "system/directory"])
def test_newer_libgomp_is_preferred_to_bundled_one(
    context, site, compiler_env, old_libgomp, directory
):
    """The bundled copy is replaced with an old one, and another library requires OMP_5.1."""
    site.install("gomp")
    site.write_file("onednn_kit_gomp_noblas/lib/libgomp.so.1", old_libgomp.read_bytes())
    new_path = site.write_file(
        f"{directory}/libgomp.so.1", libgomp.ensure_library(context).read_bytes()
    )
    source = b"int omp_get_max_teams(); int f() { return omp_get_max_teams(); }"
    dependent_path = new_path.with_name("libdependent.so")
    inputs = site.write_file("dependent.c", source), new_path
    flags = "-shared", "-fPIC", "-Wl,-rpath,$ORIGIN", "-o", dependent_path
    run_command(compiler_env["CC"], *inputs, *flags)
    search_path = new_path.parent if directory.startswith("system") else ""
    code = f"onednn_kit.load(); {format_load_call(dependent_path)}.f()"
    report = site.run_probe(code, LD_LIBRARY_PATH=search_path)
    assert (report["is_correct"], report["runtimes"]) == (True, [str(new_path)])


def test_older_libgomp_is_skipped(site, old_libgomp):
    old_path = site.install("gomp").write_file("torch/lib/libgomp.so.1", old_libgomp.read_bytes())
    (runtime_path,) = site.run_probe(LD_LIBRARY_PATH=old_path.parent)["runtimes"]
    assert runtime_path != str(old_path)


@pytest.mark.parametrize(
    ("extra", "file_name", "content", "expected_message"),
    [
        ("iomp5", "lib/libiomp5.so", None, "requires libiomp5.so, but it is not installed"),
        ("cblas", "scipy_openblas32/lib/libscipy_openblas.so", None, "requires scipy-openblas32"),
        ("gomp", "onednn_kit_gomp_noblas/lib/libdnnl.so.3", b"truncated", "--force-reinstall"),
        ("gomp", "onednn_kit_gomp_noblas/kit.json", b'{"version": "3.1"}', "is 3.1, but"),
    ],
)
def test_broken_installation_error_includes_fix(site, extra, file_name, content, expected_message):
    path = site.install(extra).write_file(file_name, content or b"")
    if content is None:
        path.unlink()
    error = site.run_probe()["error"]
    is_reinstall = expected_message == "--force-reinstall"
    assert expected_message in error
    assert (f"onednn-kit-{extra}-noblas==" if is_reinstall else f"onednn-kit[{extra}]") in error


def test_unused_blas_causes_warning(site):
    report = site.install("iomp5").install(name="onednn_kit_gomp_mklml").run_probe()
    assert report["variant"] == "iomp5_noblas"
    assert "mklml is installed for gomp only" in report["stderr"]


def test_other_loaded_onednn_causes_warning(site, extracted_wheels):
    other_path = extracted_wheels / "onednn_kit_gomp_noblas/onednn_kit_gomp_noblas/lib/libdnnl.so.3"
    report = site.install("mklml").run_probe(format_load_call(other_path))
    assert report["variant"] == "gomp_mklml"
    assert f"{other_path} is already loaded" in report["stderr"]


@pytest.mark.parametrize(("include_root", "header"), [("dnnl", "dnnl.h"), ("mkldnn", "mkldnn.h")])
def test_printed_flags_build_working_executable(site, compiler_env, include_root, header):
    site.install("iomp5,mklml,devel")
    source_path = site.write_file("main.c", (CONSUMER_SOURCE % header).encode())
    env = compiler_env | {"PKG_CONFIG_PATH": site.run_module("--pkgconfig-dir").stdout.strip()}
    for flags in (
        site.run_module("--cflags", "--libs", "--root", include_root).stdout,
        run_command("pkg-config", "--cflags", "--libs", include_root, env=env).stdout,
    ):
        run_command(env["CC"], source_path, *shlex.split(flags), "-o", site.path / "main")
        assert run_command(site.path / "main", env={"LD_LIBRARY_PATH": ""}).stdout == "3"
