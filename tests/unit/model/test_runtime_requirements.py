"""The rule that decides whether a package pins its OpenMP runtime."""

import pytest

from toolkit.model.runtime_requirements import (
    analyze_runtime_requirements,
    find_forced_runtime,
    find_required_runtime,
)
from toolkit.model.runtimes import GOMP, IOMP5, LIBOMP


@pytest.mark.parametrize(
    ("match_spec", "runtime"),
    [
        ("libonednn >=3.7.2,<4.0a0 libomp_*", LIBOMP),
        ("onednn=*=iomp5_mklml_*", IOMP5),
        ("mklml >=2019.0.5,<2020.0a0 gomp_*", GOMP),
        ("conda-forge::_openmp_mutex[build=*_llvm]", LIBOMP),
        ("_openmp_mutex 4.5 2_gnu", GOMP),
        ("MKL >=2025", LIBOMP),
        ("mkl-devel", LIBOMP),
        ("intel-openmp", IOMP5),
        ("_openmp_mutex >=4.5", None),
        ("libonednn * *_mklml_*", None),
        ("onednn 3.7.2 omp_h0_0", None),
        ("other * gomp_*", None),
    ],
)
def test_match_spec_forces_runtime(match_spec, runtime):
    assert find_forced_runtime(match_spec, "linux-64") is runtime


def test_libgomp_package_is_compatible_with_any_runtime():
    assert find_required_runtime("libgomp >=14", "linux-64") is GOMP
    assert find_forced_runtime("libgomp >=14", "linux-64") is None


def test_cyclic_dependencies_are_followed():
    dependencies = {"a": ["b"], "b": ["a", "libonednn * libomp_*"]}
    requirements = analyze_runtime_requirements(
        ["a"], "linux-64", get_dependencies=lambda match_spec: dependencies.get(match_spec, ())
    )
    assert requirements.enforces_single_runtime and all(
        map(requirements.provides, (GOMP, IOMP5, LIBOMP))
    )
    assert not analyze_runtime_requirements(["a"], "linux-64").provides()


def test_dependency_that_accepts_any_runtime_pins_none():
    dependencies = {"libgcc": ["_openmp_mutex >=4.5"]}
    assert not analyze_runtime_requirements(
        ["libgcc"], "linux-64", get_dependencies=lambda match_spec: dependencies.get(match_spec, ())
    ).provides()


def test_provided_runtime_is_not_always_enforced():
    requirements = analyze_runtime_requirements(["_openmp_mutex >=4.5"], "linux-64")
    assert (
        requirements.provides(GOMP)
        and not requirements.provides(LIBOMP)
        and not requirements.enforces_single_runtime
    )
    assert not analyze_runtime_requirements(["llvm-openmp"], "linux-64").enforces_single_runtime
    assert analyze_runtime_requirements(["llvm-openmp"], "osx-arm64").enforces_single_runtime


@pytest.mark.parametrize(
    ("depends", "constrains", "needed_runtime", "expected_runtime"),
    [
        ([], [], GOMP, GOMP),
        ([], [], IOMP5, IOMP5),
        ([], [], LIBOMP, LIBOMP),
        ([], ["llvm-openmp <0a0"], GOMP, GOMP),
        ([], ["libonednn * iomp5_*"], GOMP, IOMP5),
        (["llvm-openmp"], [], None, LIBOMP),
        (["pytorch"], [], GOMP, LIBOMP),
        (["libonednn * gomp_*"], [], LIBOMP, None),
    ],
)
def test_advised_pin_is_compatible_with_other_requirements(
    depends, constrains, needed_runtime, expected_runtime
):
    assert (
        analyze_runtime_requirements(
            depends, "linux-64", constrains=constrains
        ).choose_runtime_to_pin(needed_runtime)
        is expected_runtime
    )
