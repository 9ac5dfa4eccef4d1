"""Remediation and missing libraries for macOS and Windows inputs, inspected on Linux."""

import pytest
from helpers.binary_files import (
    IOMP5_DLL,
    KMP_SYMBOLS,
    LLVM_STRINGS,
    MKL_STRINGS,
    VCOMP_DLL,
    make_macho,
    make_macho_extension,
    make_pe,
    make_pe_extension,
)
from helpers.commands import run_command
from helpers.stub_artifacts import create_wheel, get_severities, write_files

from toolkit.diagnose.doctor import doctor

LOAD_SOURCE = "import ctypes; ctypes.CDLL(directory + '/libiomp5md.dll')"


def make_macos_package(name, *extra_exports):
    runtime = make_macho(
        f"/DLC/{name}/libomp.dylib",
        exports=(*KMP_SYMBOLS, *extra_exports),
        strings_data=LLVM_STRINGS,
    )
    return {
        f"{name}/a.so": make_macho_extension("@loader_path/libomp.dylib"),
        f"{name}/libomp.dylib": runtime,
    }


def make_windows_package(name):
    files = {
        "__init__.py": LOAD_SOURCE,
        "a.pyd": make_pe_extension("libiomp5md.dll"),
        "libiomp5md.dll": IOMP5_DLL,
    }
    return {f"{name}/{path}": content for path, content in files.items()}


def test_macos_remediation_selects_runtime_with_most_exports(tmp_path):
    write_files(
        tmp_path,
        make_macos_package("a")
        | make_macos_package("b", "__kmpc_dispatch_deinit")
        | make_macos_package("c"),
    )
    report_before = doctor(tmp_path)
    assert get_severities(report_before) == {"openmp-duplicate": "error"}
    assert report_before.cure.library == f"{tmp_path}/b/libomp.dylib"
    run_command("sh", "-c", report_before.findings[0].fix)
    report_after = doctor(tmp_path)
    assert (
        report_after.findings == () and "same file as b/libomp.dylib" in report_after.safeguards[0]
    )
    assert (tmp_path / "a/libomp.dylib.unused").is_file()


def test_macos_remediation_does_not_modify_homebrew_runtime(tmp_path):
    homebrew_path = "/opt/homebrew/opt/libomp/lib/libomp.dylib"
    report = doctor(
        write_files(
            tmp_path, make_macos_package("a") | {"b/b.so": make_macho_extension(homebrew_path)}
        )
    )
    module_path = tmp_path / "b/b.so"
    assert report.cure.command_line.split(" && ") == [
        f"cp -p {module_path} {module_path}.edited",
        f"install_name_tool -change {homebrew_path} {tmp_path}/a/libomp.dylib {module_path}.edited",
        f"codesign --force --sign - {module_path}.edited",
        f"mv {module_path}.edited {module_path}",
    ]


def test_windows_remediation_uses_hard_links_and_keeps_vcomp(tmp_path):
    root = write_files(tmp_path / "my env", make_windows_package("a") | make_windows_package("b"))
    write_files(root, {"c/c.pyd": make_pe_extension("VCOMP140.DLL"), "c/vcomp140.dll": VCOMP_DLL})
    report = doctor(root)
    assert get_severities(report) == {"openmp-duplicate": "error", "openmp-mixed": "warning"}
    selected_path, replaced_path = (
        f"{root}/{name}/libiomp5md.dll".replace("/", "\\") for name in "ab"
    )
    assert (report.cure.shell, report.fork) == ("cmd.exe", None)
    assert report.cure.commands == (
        f'move /Y "{replaced_path}" "{replaced_path}.unused"',
        f'mklink /H "{replaced_path}" "{selected_path}"',
    )
    (root / "b/libiomp5md.dll").unlink()
    (root / "b/libiomp5md.dll").hardlink_to(root / "a/libiomp5md.dll")
    report_after = doctor(root)
    assert report_after.ok and "same file as a/libiomp5md.dll" in report_after.safeguards[0]


@pytest.mark.parametrize(
    ("make_module", "tag", "severity"),
    [
        (lambda: make_pe_extension("MKL_RT.2.DLL"), "win_amd64", "error"),
        (lambda: make_pe_extension(delayed=["mkl_rt.2.dll"]), "win_amd64", None),
        (lambda: make_pe_extension("vcruntime140.dll", "vcruntime140_1.dll"), "win_amd64", None),
        (lambda: make_pe_extension("vcomp140.dll"), "win_amd64", "warning"),
        (lambda: make_pe_extension("MSVCP140.dll"), "win_amd64", "warning"),
        (lambda: make_pe_extension("concrt140.dll"), "win_amd64", "warning"),
        (
            lambda: make_macho_extension("@loader_path/libopenblas.0.dylib"),
            "macosx_11_0_arm64",
            "error",
        ),
        (lambda: make_macho_extension("@rpath/libomp.dylib"), "macosx_11_0_arm64", "warning"),
        (lambda: make_macho_extension("/usr/lib/libc++.1.dylib"), "macosx_11_0_arm64", None),
    ],
)
def test_absent_library_severity_depends_on_library(tmp_path, make_module, tag, severity):
    for path in (
        write_files(tmp_path / "tree", {"a.so": make_module()}),
        create_wheel(tmp_path, {"a.so": make_module()}, tag=tag),
    ):
        assert get_severities(path).get("library-missing") == severity


def test_windows_mkl_without_kernels_is_reported(tmp_path):
    core = make_pe(
        exports=["mkl_serv_get_version"],
        strings_data=MKL_STRINGS + b"mkl_def.2.dll\0mkl_avx2.2.dll\0",
    )
    write_files(tmp_path, {"a.pyd": make_pe_extension("mkl_core.2.dll"), "mkl_core.2.dll": core})
    assert "mkl_avx2.2.dll, mkl_def.2.dll" in doctor(tmp_path).findings[0].message
    assert doctor(write_files(tmp_path, {"mkl_def.2.dll": make_pe()})).ok
