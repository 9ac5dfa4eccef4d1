"""The platform tag and the size limit of a wheel."""

import pytest
from helpers.stub_artifacts import build_library

from toolkit.core.errors import InputError, ToolkitError
from toolkit.wheels import wheel_file
from toolkit.wheels.binaries import compute_platform_tag


def write_dependent_library(directory, soname, symbol_version):
    """Write a library that imports one symbol, with `symbol_version`, from `soname`."""
    version_script = f"{symbol_version} {{ f; }};"
    flags = ("-nostdlib",)
    dependency = build_library(
        "void f(void) {}", soname, flags=flags, version_script=version_script
    )
    source = "void f(void); void g(void) { f(); }"
    (directory / "a.so").write_bytes(build_library(source, dependencies=(dependency,), flags=flags))
    return directory / "a.so"


@pytest.mark.parametrize(
    ("soname", "symbol_version", "min_glibc", "expected_tag"),
    [
        ("libc.so.6", "GLIBC_2.2.5", (2, 28), "manylinux_2_28_x86_64"),
        ("libc.so.6", "GLIBC_2.34", (2, 17), "manylinux_2_34_x86_64"),
        ("libgcc_s.so.1", "GCC_12.0.0", None, "manylinux_2_35_x86_64"),
    ],
)
def test_platform_tag_depends_on_symbol_versions(
    soname, symbol_version, min_glibc, expected_tag, tmp_path
):
    library_path = write_dependent_library(tmp_path, soname, symbol_version)
    assert compute_platform_tag([library_path], [], min_glibc) == expected_tag


@pytest.mark.parametrize(
    ("soname", "symbol_version"),
    [("libstdc++.so.6", "GLIBCXX_3.4.29"), ("libgcc_s.so.1", "GCC_99.0.0")],
)
def test_dependency_outside_manylinux_is_rejected(soname, symbol_version, tmp_path):
    library_path = write_dependent_library(tmp_path, soname, symbol_version)
    with pytest.raises(InputError, match=r"require (libstdc|GCC_99)"):
        compute_platform_tag([library_path], [], None)


def test_wheel_above_size_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(wheel_file, "MAX_WHEEL_BYTES", 100)
    with pytest.raises(ToolkitError, match="exceeds the limit"):
        wheel_file.write_wheel(wheel_file.Distribution("a", "1", "", "", {}, "MIT", {}), tmp_path)
