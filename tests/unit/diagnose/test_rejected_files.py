"""Files that the loader rejects. Each ELF verdict is compared with a real dlopen."""

import struct
import sys

import pytest
from helpers.binary_files import make_macho, make_universal_macho
from helpers.commands import run_command
from helpers.elf_patching import (
    PT_DYNAMIC,
    PT_NULL,
    add_load_segment,
    build_p_align_mismatch,
    patch_bytes,
    patch_segment,
)
from helpers.stub_artifacts import (
    build_dependent,
    build_library,
    build_runtime,
    create_wheel,
    get_severities,
    write_files,
)

from toolkit.diagnose.doctor import doctor

MODULE_SOURCE = "#include <stdio.h>\nint PyInit_ext(void) { return puts(__func__); }"
REJECTED = {"load-rejected": "error"}
SHT_GNU_VERNEED = 0x6FFFFFFE


def can_dlopen(path):
    code = f"import ctypes; ctypes.CDLL({str(path)!r})"
    return run_command(sys.executable, "-Sc", code, check=False).exit_code == 0


def build_module(*flags):
    return build_library(MODULE_SOURCE, flags=("-Wl,--build-id", *flags))


def patch_verneed(content):
    start, count = struct.unpack_from("<Q12xH", content, 40)
    sections = (
        struct.unpack_from("<4xI16xQ", content, start + 64 * index) for index in range(count)
    )
    return patch_bytes(content, dict(sections)[SHT_GNU_VERNEED], b"\2")


def build_undeclared_relr():
    content = build_module("-Wl,-z,pack-relative-relocs")
    return content.replace(b"GLIBC_ABI_DT_RELR\0", b"GLIBC_2.2.5".ljust(18, b"\0"))


MODULES = {
    "unchanged": (build_module, True),
    "extra segment": (lambda: add_load_segment(build_module(), 0x240, 0x100240), True),
    "GNU ABI": (lambda: patch_bytes(build_module(), 7, b"\3\1"), True),
    "misaligned": (lambda: add_load_segment(build_module(), 0x240, 0x100000), False),
    "unsorted": (lambda: add_load_segment(build_module(), 0x240, 0x240), False),
    "EI_VERSION": (lambda: patch_bytes(build_module(), 6, b"\2"), False),
    "EI_OSABI": (lambda: patch_bytes(build_module(), 7, b"\x09"), False),
    "EI_ABIVERSION": (lambda: patch_bytes(build_module(), 8, b"\1"), False),
    "padding": (lambda: patch_bytes(build_module(), 12, b"\1"), False),
    "e_version": (lambda: patch_bytes(build_module(), 20, b"\2"), False),
    "ET_EXEC": (lambda: patch_bytes(build_module(), 16, b"\2"), False),
    "no PT_DYNAMIC": (lambda: patch_segment(build_module(), PT_DYNAMIC, bytes([PT_NULL])), False),
    "Verneed": (lambda: patch_verneed(build_module()), False),
    "DT_RELR": (build_undeclared_relr, False),
    "nodlopen": (lambda: build_module("-Wl,-z,nodlopen"), False),
    "PIE": (
        lambda: build_library(MODULE_SOURCE + "int main() {}", flags=("-pie", "-rdynamic")),
        False,
    ),
}


@pytest.mark.parametrize("case", MODULES)
def test_verdict_matches_dlopen(tmp_path, case):
    build, is_loadable = MODULES[case]
    files = {"demo/ext.so": build()}
    directory = write_files(tmp_path / "site", files)
    assert can_dlopen(directory / "demo/ext.so") == is_loadable
    for path in directory, create_wheel(tmp_path, files, tag="linux_x86_64"):
        assert get_severities(path) == ({} if is_loadable else REJECTED)


@pytest.mark.parametrize(
    "build",
    [
        lambda: "libgomp.so.1.0.0",  # a symbolic link that was archived as text
        lambda: patch_bytes(build_runtime("gnu"), 16, b"\1"),  # ET_REL
        lambda: add_load_segment(build_runtime("gnu"), 0x240, 0x100000),
    ],
)
def test_invalid_dependency_hides_system_library(tmp_path, build):
    write_files(tmp_path, {"ext.so": build_dependent(build_runtime("gnu"), rpath="$ORIGIN")})
    assert can_dlopen(tmp_path / "ext.so") and doctor(tmp_path).ok
    (finding,) = doctor(write_files(tmp_path, {"libgomp.so.1": build()})).findings
    assert (finding.code, finding.severity) == ("load-rejected", "error")
    assert finding.path == "libgomp.so.1" and "needed by ext.so" in finding.message
    assert not can_dlopen(tmp_path / "ext.so")


def test_nodlopen_library_of_executable_is_accepted(tmp_path):
    dependency = build_library(soname="liba.so", flags=("-Wl,-z,nodlopen",))
    executable = build_library(
        "int main() {}", dependencies=(dependency,), rpath="$ORIGIN", flags=("-pie",)
    )
    write_files(tmp_path, {"liba.so": dependency, "tool": executable})
    (tmp_path / "tool").chmod(0o755)
    run_command(tmp_path / "tool")
    assert get_severities(tmp_path) == {}


def test_module_for_other_architecture_is_wrong_platform(tmp_path):
    files = {"demo/ext.so": patch_bytes(build_module(), 18, b"\xb7")}  # EM_AARCH64
    assert not can_dlopen(write_files(tmp_path / "site", files) / "demo/ext.so")
    assert get_severities(create_wheel(tmp_path, files, tag="linux_x86_64")) == {
        "wrong-platform": "error"
    }
    assert get_severities(create_wheel(tmp_path, files, tag="linux_aarch64")) == {}


@pytest.mark.parametrize(("glibc", "expected"), [("2_28", REJECTED), ("2_35", {})])
def test_p_align_is_checked_for_old_glibc(tmp_path, glibc, expected):
    path = create_wheel(
        tmp_path, {"a.so": build_p_align_mismatch()}, tag=f"manylinux_{glibc}_x86_64"
    )
    assert get_severities(path) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"rpaths": ["@loader_path"] * 2, "sdk": 15}, REJECTED),
        ({"rpaths": ["@loader_path"] * 2, "sdk": 14}, {}),
        ({"rpaths": ["@loader_path"] * 2, "sdk": 0}, REJECTED),
        ({"rpaths": ["@loader_path", "@loader_path/"], "sdk": 15}, {}),
        ({"needed": ["/usr/lib/libz.dylib"] * 2, "sdk": 15}, REJECTED),
        ({"needed": ["/usr/lib/libz.dylib"] * 2, "sdk": 14}, {}),
    ],
)
def test_duplicate_macho_load_command_is_rejected_by_sdk_version(tmp_path, options, expected):
    other_slice = make_macho(architecture="x86_64", rpaths=["@loader_path"], sdk=15)
    content = make_universal_macho(other_slice, make_macho(**options))
    assert get_severities(write_files(tmp_path, {"liba.dylib": content})) == expected
