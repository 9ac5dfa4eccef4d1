"""The script that makes a prebuilt library link against an older libstdc++, on a small library."""

import shutil
import signal
import sys

import pytest
from helpers.commands import run_command

from toolkit.conda import tools
from toolkit.consumers.post_build import create_compiler_env
from toolkit.core.context import Context
from toolkit.model.build_spec import BuildPlan, PrebuiltPackage
from toolkit.model.release import Release
from toolkit.model.variant import find_variant
from toolkit.recipe import renderer
from toolkit.recipe.directory import write_files
from toolkit.recipe.metadata import CXX_COMPAT_LIBRARY

LIBRARY_SOURCE = """
#include <cstdio>
#include <exception>
#include <new>
#include <stdexcept>
#include <vector>

static int live_count;
struct Counted {
    Counted() { ++live_count; }
    Counted(const Counted &) { ++live_count; }
    ~Counted() { --live_count; }
};

extern "C" void count_references() {
    std::exception_ptr first;
    try { throw Counted(); } catch (...) { first = std::current_exception(); }
    std::vector<std::exception_ptr> copies(3, first);
    first = nullptr;
    for (; !copies.empty(); copies.pop_back()) std::printf("%d ", live_count);
    std::printf("%d", live_count);
}

extern "C" void allocate_too_much() {
    try { (void)std::allocator<long>().allocate(-1); }
    catch (const std::bad_array_new_length &error) { std::printf("%s", error.what()); }
}

struct Guard { ~Guard() { std::fflush(stdout); } };
extern "C" void throw_from_noexcept() noexcept {
    try { Guard guard; throw std::runtime_error("escaped"); } catch (int) {}
}
"""
MAIN_SOURCE = """
#ifdef __cplusplus
extern "C" {
#endif
void count_references(void), allocate_too_much(void), throw_from_noexcept(void);
#ifdef __cplusplus
}
#endif
int main(int argc, char **argv) {
    if (argv[1][0] == 'c') count_references();
    if (argv[1][0] == 'a') allocate_too_much();
    if (argv[1][0] == 't') throw_from_noexcept();
}
"""


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    directory, variant = tmp_path_factory.mktemp("recipe"), find_variant("gomp_noblas")
    source = PrebuiltPackage("onednn.conda", "0" * 64, "https://x.invalid/a/b/c", "2.17", ())
    plan = BuildPlan((variant,), Release("3.13.4", ""), prebuilt_packages={variant: source})
    write_files(directory, renderer.render_onednn_recipe(plan, "rattler"))
    return directory


def compile_library(directory, source):
    """Compile `source` with conda-forge's gcc, and no RPATH to its libstdc++."""
    compiler, library = create_compiler_env(Context())["CXX"], directory / "libsample.so"
    (directory / "sample.cpp").write_text(source)
    (directory / "specs").write_text(run_command(compiler, "-dumpspecs").stdout)
    flags = "-shared", "-fPIC", "-w", "-specs=specs", "-Wl,-rpath,$ORIGIN"
    run_command(compiler, *flags, "sample.cpp", "-o", library, cwd=directory)
    return library


def redirect_imports(recipe, library, check=True):
    env = create_compiler_env(Context())
    env["PATH"] = f"{tools.ensure_environment(Context(), 'patchelf >=0.18') / 'bin'}:{env['PATH']}"
    return run_command(
        sys.executable, "-B", recipe / "cxx_compat.py", library, env=env, check=check
    )


@pytest.fixture(scope="module")
def library(recipe, tmp_path_factory):
    library = compile_library(tmp_path_factory.mktemp("library"), LIBRARY_SOURCE)
    shutil.copy(library, library.with_name("original"))
    redirect_imports(recipe, library)
    return library


@pytest.fixture(scope="module", params=["gcc", "g++"])
def executable(request, library):
    """From C, the compatibility library precedes libstdc++ in the symbol lookup order."""
    if not shutil.which(request.param):
        pytest.skip(f"this host has no {request.param}")
    main, executable = library.with_name("main.c"), library.with_name(f"main-{request.param}")
    main.write_text(MAIN_SOURCE)
    run_command(request.param, main, library, "-o", executable)
    return executable


def test_new_versions_are_no_longer_required(library):
    before, after = (
        run_command(
            create_compiler_env(Context())["READELF"], "-W", "--dyn-syms", "--version-info", file
        ).stdout
        for file in (library.with_name("original"), library)
    )
    for version in "GLIBCXX_3.4.29", "CXXABI_1.3.13", "CXXABI_1.3.15":
        assert version in before
        assert version not in after
    assert after.count("UND onednn_compat_") == 4


def test_exception_lives_until_last_reference_is_released(executable):
    assert run_command(executable, "count").stdout == "1 1 1 0"


def test_bad_array_new_length_is_caught(executable):
    assert run_command(executable, "allocate").stdout == "std::bad_array_new_length"


def test_terminate_handler_sees_the_exception(executable):
    result = run_command(executable, "terminate", check=False)
    assert result.exit_code == -signal.SIGABRT
    assert "escaped" in result.stderr


def test_unsupported_import_fails_and_leaves_library_unchanged(recipe, tmp_path):
    source = "#include <string>\nvoid shrink(std::string &text) { text.reserve(); }"
    library = compile_library(tmp_path, source)
    original = library.read_bytes()
    result = redirect_imports(recipe, library, check=False)
    assert result.exit_code == 1
    assert "7reserveEv@GLIBCXX_3.4.29" in result.stderr
    assert "without --prebuilt" in result.stderr
    assert library.read_bytes() == original


def test_library_without_new_imports_is_unchanged(recipe, tmp_path):
    library = compile_library(tmp_path, "int *create() { return new int; }")
    original = library.read_bytes()
    redirect_imports(recipe, library)
    assert library.read_bytes() == original
    assert not (tmp_path / CXX_COMPAT_LIBRARY).exists()
