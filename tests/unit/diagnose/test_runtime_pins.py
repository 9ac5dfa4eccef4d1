"""Runtime pins are followed through dependencies, and the fix fits the package."""

import pytest
from helpers.stub_artifacts import (
    build_dependent,
    build_runtime,
    create_conda_package,
    get_severities,
    install_conda_files,
)

from toolkit.diagnose.verify import verify


def create_downstream_package(directory, family, depends):
    return create_conda_package(
        directory, {"lib/libx.so": build_dependent(build_runtime(family))}, depends=depends
    )


def list_findings(path):
    return verify([path], consumers=False)[0].findings


@pytest.mark.parametrize(
    ("family", "match_spec"),
    [
        ("llvm", "libonednn >=3.7.2,<4.0a0 libomp_*"),
        ("gnu", "libonednn >=3.7.2,<4.0a0 libomp_*"),
        ("intel", "libonednn >=3.7.2,<4.0a0 iomp5_*"),
        ("gnu", "mklml >=2025,<2026 gomp_*"),
    ],
)
def test_dependency_on_toolkit_package_pins_runtime(tmp_path, family, match_spec):
    assert list_findings(create_downstream_package(tmp_path, family, [match_spec])) == ()


def test_sibling_pins_runtime_only_if_all_matching_builds_do(tmp_path):
    path = create_downstream_package(tmp_path, "llvm", ["base >=1"])
    assert list_findings(path)[0].code == "openmp-unpinned"
    create_conda_package(tmp_path, {}, "base", "1", depends=["llvm-openmp >=19"])
    create_conda_package(tmp_path, {}, "base", "2", depends=["llvm-openmp >=20"])
    assert list_findings(path) == ()
    create_conda_package(tmp_path, {}, "base", "3")
    assert list_findings(path)[0].code == "openmp-unpinned"


def test_installed_dependency_pins_runtime_but_unrelated_mutex_does_not(tmp_path):
    install_conda_files(tmp_path, "_openmp_mutex", {}, ["llvm-openmp"])
    install_conda_files(tmp_path, "base", {}, ["_openmp_mutex >=4.5"])
    install_conda_files(tmp_path, "llvm-openmp", {"lib/libomp.so": build_runtime("llvm")})
    files = {"lib/libx.so": build_dependent(build_runtime("llvm"), rpath="$ORIGIN")}
    install_conda_files(tmp_path, "demo", files, ["base"])
    assert get_severities(tmp_path) == {"openmp-unpinned": "warning"}
    assert get_severities(install_conda_files(tmp_path, "base", {}, ["libonednn * libomp_*"])) == {}


def test_conflicting_pins_are_an_error(tmp_path):
    path = create_downstream_package(
        tmp_path, "gnu", ["libonednn * libomp_*", "_openmp_mutex * *_gnu"]
    )
    assert [finding.code for finding in list_findings(path)] == ["openmp-mixed"]


def test_fix_advises_no_uninstallable_pin(tmp_path):
    (finding,) = list_findings(create_downstream_package(tmp_path, "llvm", ["libonednn * gomp_*"]))
    assert "_openmp_mutex" not in finding.fix and "onednn * libomp_*" in finding.fix
