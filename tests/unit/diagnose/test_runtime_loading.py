"""Which runtimes load by the loader's rules, and the findings when they share a process."""

import sys

import pytest
from helpers.commands import run_command
from helpers.stub_artifacts import (
    OMP_5_1_FUNCTION,
    RUNTIME_SOURCES,
    SITE_PACKAGES,
    USES_OPENMP,
    Symlink,
    build_dependent,
    build_libdnnl,
    build_library,
    build_runtime,
    build_vendored_package,
    create_conda_package,
    create_wheel,
    get_severities,
    install_conda_files,
    install_pip_files,
    write_files,
)

from toolkit.diagnose.doctor import doctor

EXTENSION_SOURCES = {"demo/_c.so": "void PyInit__c(void) {}"}
MAIN_SOURCE = USES_OPENMP + "int main(void) {}"


def install_two_packages(prefix, first_runtime, second_runtime):
    install_pip_files(prefix, "first", build_vendored_package("first", *first_runtime))
    return install_pip_files(prefix, "second", build_vendored_package("second", *second_runtime))


@pytest.mark.parametrize(
    ("first_runtime", "second_runtime", "expected"),
    [
        (["gnu"], ["intel"], {"openmp-mixed": "error"}),
        (["llvm"], ["intel"], {"openmp-mixed": "error"}),
        (["gnu"], ["gnu", "libgomp-e985bcbb.so.1"], {"openmp-duplicate": "warning"}),
        (["gnu", "libgomp-e985bcbb.so.1"], ["gnu", "libgomp-e985bcbb.so.1"], {}),
        (["gnu"], ["llvm", "libgomp.so.1"], {}),
    ],
)
def test_loader_identifies_runtime_by_soname(tmp_path, first_runtime, second_runtime, expected):
    assert get_severities(install_two_packages(tmp_path, first_runtime, second_runtime)) == expected


def test_conflict_names_both_packages_and_selected_runtime(tmp_path):
    (finding,) = doctor(install_two_packages(tmp_path, ["gnu"], ["intel"])).findings
    assert "for first" in finding.message and "for second" in finding.message
    assert f"ln -s {tmp_path}/{SITE_PACKAGES}/second.libs/libiomp5.so " in finding.fix


def test_static_runtime_conflicts_with_shared_runtime(tmp_path):
    static_library = build_library(RUNTIME_SOURCES["llvm"], flags=("-fvisibility=hidden",))
    path = create_wheel(
        tmp_path, build_vendored_package("demo", "gnu") | {"demo/libother.so": static_library}
    )
    assert get_severities(path) == {"openmp-mixed": "error"}


def test_each_executable_is_a_separate_process(tmp_path):
    gnu, intel = build_runtime("gnu"), build_runtime("intel")
    separate_files = {
        "bin/a": build_dependent(gnu, MAIN_SOURCE, flags=("-pie",)),
        "lib/libiomp5.so": intel,
    }
    separate_files["lib/libb.so"] = build_dependent(intel, rpath="$ORIGIN")
    assert get_severities(write_files(tmp_path, separate_files)) == {}
    executable = build_library(
        MAIN_SOURCE, dependencies=(gnu, intel), rpath="$ORIGIN/../lib", flags=("-pie",)
    )
    assert get_severities(write_files(tmp_path, {"bin/c": executable})) == {"openmp-mixed": "error"}


@pytest.mark.parametrize(
    ("top_options", "middle_options", "is_found"),
    [
        ({"rpath": "$ORIGIN/libs"}, {}, True),
        ({"rpath": "${ORIGIN}/libs"}, {}, True),
        ({"runpath": "$ORIGIN/libs"}, {}, False),
        ({"runpath": "$ORIGIN/libs"}, {"runpath": "$ORIGIN"}, True),
        ({"rpath": "$ORIGIN/libs"}, {"runpath": "$ORIGIN/none"}, False),
    ],
)
def test_rpath_is_inherited_and_runpath_is_not(tmp_path, top_options, middle_options, is_found):
    """The real loader is the oracle."""
    runtime_copy = build_runtime("gnu", "libgomp-0123abcd.so.1")
    middle_library = build_dependent(runtime_copy, soname="libmid.so", **middle_options)
    files = {
        "libtop.so": build_library(dependencies=(middle_library,), **top_options),
        "libs/libmid.so": middle_library,
    }
    files["libs/libgomp-0123abcd.so.1"] = runtime_copy
    library_path = write_files(tmp_path / "tree", files) / "libtop.so"
    load_result = run_command(
        sys.executable, "-c", f"import ctypes; ctypes.CDLL('{library_path}')", check=False
    )
    assert (load_result.exit_code == 0) == is_found
    for path in library_path, create_wheel(tmp_path, files), create_conda_package(tmp_path, files):
        (loaded_runtime,) = (runtime for runtime in doctor(path).openmp if runtime.loaded)
        assert loaded_runtime.path == ("libs/libgomp-0123abcd.so.1" if is_found else None)
        assert loaded_runtime.chains == (("libtop.so", "libs/libmid.so"),)


def test_rpath_is_not_inherited_through_dlopen(tmp_path):
    """The real loader is the oracle."""
    runtime_copy = build_runtime("gnu", "libgomp-0123abcd.so.1")
    source = 'void *dlopen(char *, int); int opens(void) { return !!dlopen("libdnnl.so.3", 2); }'
    files = {
        "libtop.so": build_library(source, rpath="$ORIGIN/libs"),
        "libs/libdnnl.so.3": build_libdnnl(None, dependencies=(runtime_copy,)),
        "libs/libgomp-0123abcd.so.1": runtime_copy,
    }
    library_path = write_files(tmp_path, files) / "libtop.so"
    open_result = run_command(
        sys.executable, "-c", f"import ctypes; print(ctypes.CDLL('{library_path}').opens())"
    )
    assert open_result.stdout == "0\n"
    assert [runtime.path for runtime in doctor(tmp_path).openmp if runtime.loaded] == [None]


def test_wheel_data_directory_resolves_to_install_path(tmp_path):
    files = {"demo-1.0.data/data/lib/libiomp5.so": build_runtime("intel")}
    files["demo/libcore.so"] = build_dependent(build_runtime("intel"), rpath="$ORIGIN/../../..")
    assert [runtime.loaded for runtime in doctor(create_wheel(tmp_path, files)).openmp] == [True]


def test_modules_inherit_rpath_of_conda_python(tmp_path):
    python = build_library("int main(void) {}", rpath="$ORIGIN/../lib", flags=("-pie",))
    files = {"lib/libomp.so": build_runtime("llvm"), "lib/libgomp.so.1": Symlink("libomp.so")}
    install_conda_files(tmp_path, "base", files | {"bin/python": python})
    install_pip_files(
        tmp_path, "lightgbm", {"lightgbm/lib.so": build_dependent(build_runtime("gnu"))}
    )
    (runtime_copy,) = doctor(tmp_path).openmp
    assert (runtime_copy.family, runtime_copy.names, runtime_copy.loaded) == (
        "llvm",
        ("libomp.so", "libgomp.so.1"),
        True,
    )


def test_environment_of_symlinks_into_cache_is_resolved(tmp_path):
    files = build_vendored_package("demo", "gnu")
    cache = write_files(tmp_path / "cache", files)
    prefix = write_files(tmp_path / "env", {name: Symlink(cache / name) for name in files})
    assert [(runtime.path, runtime.loaded) for runtime in doctor(prefix).openmp] == [
        ("demo.libs/libgomp.so.1", True)
    ]


@pytest.mark.parametrize(
    ("extra_files", "expected"),
    [
        ({"demo/load.py": "CDLL('libcore.so')"}, {"unused-library": "note"}),
        (EXTENSION_SOURCES, {"unused-library": "note"}),
        ({}, {"openmp-mixed": "error"}),
        (EXTENSION_SOURCES | {"demo/load.py": "CDLL('libdnnl.so.3')"}, {"openmp-mixed": "error"}),
        (
            {"demo/_c.so": 'void PyInit__c(void) {} char *s = "libdnnl.so.3";'},
            {"openmp-mixed": "error"},
        ),
    ],
)
def test_bundled_library_is_loaded_only_if_referenced(tmp_path, extra_files, expected):
    files = build_vendored_package("demo", "gnu") | {"demo/libiomp5.so": build_runtime("intel")}
    files["demo/libdnnl.so.3"] = build_libdnnl("intel", rpath="$ORIGIN")
    files |= {
        name: build_library(text) if name.endswith(".so") else text
        for name, text in extra_files.items()
    }
    assert get_severities(create_wheel(tmp_path, files)) == expected


def test_oversized_python_file_does_not_hide_other_references(tmp_path):
    files = build_vendored_package("demo", "gnu") | {"demo/libiomp5.so": build_runtime("intel")}
    files["demo/libdnnl.so.3"] = build_libdnnl("intel", rpath="$ORIGIN")
    files |= {name: build_library(text) for name, text in EXTENSION_SOURCES.items()}
    files |= {"demo/data.py": "#" * (9 << 20), "demo/load.py": "CDLL('libdnnl.so.3')"}
    assert get_severities(create_wheel(tmp_path, files)) == {"openmp-mixed": "error"}


def test_mkl_opens_intel_runtime_in_its_directory(tmp_path):
    install_pip_files(
        tmp_path, "sklearn", build_vendored_package("sklearn", "gnu", "libgomp-e985bcbb.so.1")
    )
    write_files(tmp_path, {"lib/libiomp5.so": build_runtime("intel")})
    assert get_severities(tmp_path) == {"unused-library": "note"}
    write_files(tmp_path, {"lib/libmkl_rt.so.2": build_library("void cblas_sgemm(void) {}")})
    assert get_severities(tmp_path) == {"openmp-mixed": "error"}


@pytest.mark.parametrize(
    ("soname", "has_omp_5_1", "expected"),
    [
        (None, False, {"openmp-too-old": "error"}),
        (None, True, {}),
        ("libgomp-e985bcbb.so.1", False, {"openmp-duplicate": "warning"}),
    ],
)
def test_runtime_that_can_load_first_must_define_needed_versions(
    tmp_path, soname, has_omp_5_1, expected
):
    dependent = build_dependent(
        build_runtime("gnu", has_omp_5_1=True),
        OMP_5_1_FUNCTION + "; int f(void) { omp_get_max_teams(); }",
    )
    install_pip_files(
        tmp_path, "torch", build_vendored_package("torch", "gnu", soname, has_omp_5_1=has_omp_5_1)
    )
    assert (
        get_severities(install_pip_files(tmp_path, "later", {"later/lib.so": dependent}))
        == expected
    )


@pytest.mark.parametrize(
    ("family", "depends", "is_pinned"),
    [
        ("gnu", ["libgcc >=15"], False),
        ("gnu", ["_openmp_mutex >=4.5"], True),
        ("intel", ["_openmp_mutex >=4.5", "libgomp"], False),
        ("intel", ["intel-openmp"], True),
        ("llvm", ["intel-openmp"], False),
        ("llvm", ["llvm-openmp >=20"], True),
    ],
)
def test_conda_package_must_pin_its_runtime(tmp_path, family, depends, is_pinned):
    path = create_conda_package(
        tmp_path, {"lib/libx.so": build_dependent(build_runtime(family))}, depends=depends
    )
    assert get_severities(path) == ({} if is_pinned else {"openmp-unpinned": "warning"})


def test_llvm_mutex_resolves_two_sonames_to_one_runtime(tmp_path):
    files = {
        "lib/liba.so": build_dependent(build_runtime("gnu")),
        "lib/libb.so": build_dependent(build_runtime("intel")),
    }
    path = create_conda_package(tmp_path, files, depends=["_openmp_mutex * *_llvm", "llvm-openmp"])
    assert [runtime.family for runtime in doctor(path).openmp] == ["llvm"]
    assert get_severities(
        create_conda_package(tmp_path, files, depends=["libgomp", "intel-openmp"])
    ) == {"openmp-mixed": "error"}
