"""The Mach-O and PE parsers, on valid and on corrupt files."""

import random
import struct

import pefile
import pytest
from helpers.binary_files import (
    INTEL_STRINGS,
    IOMP5_DLL,
    KMP_SYMBOLS,
    LLVM_STRINGS,
    MKL_STRINGS,
    TABLES_OFFSET,
    VCOMP_DLL,
    make_libomp_dylib,
    make_macho,
    make_macho_extension,
    make_pe,
    make_universal_macho,
)
from helpers.stub_artifacts import create_wheel, get_severities, write_files
from macholib.MachO import MachO

from toolkit.artifacts import Directory
from toolkit.binary.library_names import get_blas_vendor, get_openmp_family, is_onednn_library
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.doctor import doctor

ALL_LIBRARIES = {
    "exports": KMP_SYMBOLS,
    "strings_data": LLVM_STRINGS + MKL_STRINGS,
    "onednn": ("3.7.2", 2),
}
DYLIB = make_macho(
    "@rpath/a.dylib", ["@rpath/b.dylib"], weak=["/c"], rpaths=["@loader_path"], **ALL_LIBRARIES
)
UNIVERSAL_DYLIB = make_universal_macho(make_macho(architecture="x86_64", **ALL_LIBRARIES), DYLIB)
DLL = make_pe(["B.dll"], delayed=["c.DLL"], forwards={"f": "mkl_rt.2.f"}, **ALL_LIBRARIES)
TBB_ONEDNN = ("3.5.3", 4)
parametrize_format = pytest.mark.parametrize(
    ("name", "content"),
    [("a.dylib", DYLIB), ("a.so", UNIVERSAL_DYLIB), ("a.dll", DLL)],
    ids=["mach-o", "universal", "pe"],
)


def parse_binary(directory, content, name="a"):
    return Inventory(Directory(write_files(directory, {name: content}))).binaries.get(name)


@pytest.mark.parametrize("content", [DYLIB, UNIVERSAL_DYLIB], ids=["thin", "universal"])
def test_needed_libraries_match_macholib(tmp_path, content):
    binary = parse_binary(tmp_path, content)
    headers = MachO(str(tmp_path / "a")).headers
    expected = [tuple(name for *_, name in header.walkRelocatables()) for header in headers]
    assert [binary_slice.needed for binary_slice in binary.slices] == expected
    assert (binary.optional_needed, binary.rpath) == ({"/c"}, ("@loader_path",))


@pytest.mark.parametrize("architecture", ["x86_64", "arm64", "i386"])
def test_needed_libraries_match_pefile(tmp_path, architecture):
    content = make_pe(
        ["VCOMP140.DLL"], delayed=["Later.dll"], imports=["_vcomp_fork"], architecture=architecture
    )
    binary, oracle = parse_binary(tmp_path, content), pefile.PE(data=content)
    entries = *oracle.DIRECTORY_ENTRY_IMPORT, *oracle.DIRECTORY_ENTRY_DELAY_IMPORT
    assert binary.needed == tuple(entry.dll.decode().lower() for entry in entries)
    assert binary.optional_needed == {"later.dll"} and binary.calls_openmp
    assert binary.slices[0].architecture == architecture


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (make_libomp_dylib(), ("llvm", "shared", "5.0.20140926")),
        (make_libomp_dylib(strings_data=INTEL_STRINGS), ("intel", "shared", "5.0.20190109")),
        (make_macho(strings_data=LLVM_STRINGS), ("llvm", "static", "5.0.20140926")),
        (make_macho(strings_data=b"\nlibgomp: \0GOMP_SPINCOUNT\0"), ("gnu", "static", None)),
        (make_pe(strings_data=INTEL_STRINGS), ("intel", "static", "5.0.20190109")),
        (IOMP5_DLL, ("intel", "shared", "5.0.20190109")),
        (VCOMP_DLL, ("msvc", "shared", None)),
        (
            make_pe(
                exports=KMP_SYMBOLS, strings_data=INTEL_STRINGS[24:] + b"OMP library type: stub\0"
            ),
            None,
        ),
        (make_pe(forwards={"__kmpc_fork_call": "libomp.__kmpc_fork_call"}), None),
    ],
    ids=range(9),
)
def test_runtime_is_detected_by_content(tmp_path, content, expected):
    runtime = parse_binary(tmp_path, content, "renamed").openmp
    assert (runtime and (runtime.name, runtime.linkage, runtime.version)) == expected


@pytest.mark.parametrize(
    "content",
    [
        make_macho(onednn=TBB_ONEDNN),
        make_macho(onednn=TBB_ONEDNN, chained_fixups=False),
        make_universal_macho(make_macho(), make_macho(onednn=TBB_ONEDNN, architecture="x86_64")),
        make_pe(onednn=TBB_ONEDNN),
        make_pe(onednn=TBB_ONEDNN, architecture="i386"),
    ],
    ids=["chained fixups", "plain pointers", "second slice", "pe", "32-bit pe"],
)
def test_static_onednn_is_detected_without_symbols(tmp_path, content):
    (onednn,) = doctor(write_files(tmp_path, {"a": content}) / "a").onednn
    assert (onednn.version, onednn.runtime, onednn.linkage) == ("3.5.3", "tbb", "static")


@pytest.mark.parametrize("make_binary", [make_macho, make_pe])
def test_static_mkl_is_detected_without_symbols(tmp_path, make_binary):
    content = make_binary(strings_data=MKL_STRINGS, architecture="x86_64")
    (blas,) = doctor(write_files(tmp_path, {"a": content})).blas
    assert (blas.vendor, blas.version, blas.linkage) == ("mkl", "2023.2", "static")
    assert not parse_binary(tmp_path, make_binary(strings_data=b"MKL_CBWR\0MKL_NUM_THREADS\0")).blas


def test_macos_and_windows_library_names_are_classified():
    families = {
        "@rpath/libomp.dylib": "llvm", "libomp140.x86_64.dll": "llvm", "libiomp5.dylib": "intel",
        "LIBIOMP5MD.DLL": "intel", "libiomp5md-0123abcd.dll": "intel", "libgomp-1.dll": "gnu",
        "libgomp.1.dylib": "gnu", "VCOMP140.DLL": "msvc", "vcomp90.dll": "msvc",
        "libiompstubs5md.dll": None, "libiomp5md_db.dll": None, "omptarget.dll": None,
    }  # fmt: skip
    assert {name: get_openmp_family(name) for name in families} == families
    assert get_blas_vendor("MKL_RT.2.dll") == "mkl" and is_onednn_library("dnnl.dll")


def test_files_that_no_loader_accepts_are_skipped(tmp_path):
    dll = make_pe(strings_data=LLVM_STRINGS, architecture="i386")
    files = {
        "dotnet.dll": dll[:296] + b"\1" + dll[297:],  # sets the address of the CLR header
        "a.o": make_macho(file_type=1, strings_data=LLVM_STRINGS),
        "a.dSYM/libomp.dylib": make_macho(file_type=10, strings_data=LLVM_STRINGS),
        "liba.a": make_universal_macho(b"!<arch>\n" + bytes(60)),
        "._libomp.dylib": b"\0\5\x16\7" + bytes(60),
    }
    report = doctor(write_files(tmp_path, files))
    assert report.openmp == report.findings == ()


def test_packed_dll_is_unreadable(tmp_path):
    report = doctor(write_files(tmp_path, {"a.dll": DLL.replace(b".text", b"UPX0\0")}))
    assert "UPX" in report.findings[0].message and report.unread == ("a.dll",)


@parametrize_format
def test_truncated_file_is_unreadable(tmp_path, name, content):
    sizes = {*range(80), *random.Random(16).sample(range(len(content)), 150), len(content) - 1}
    files = {f"{size}/{name}": content[:size] for size in sizes}
    assert set(doctor(write_files(tmp_path, files)).unread) == set(files)
    assert get_severities(create_wheel(tmp_path, {name: content[:-1]})) == {"unreadable": "error"}


@parametrize_format
def test_out_of_range_count_or_offset_is_unreadable(tmp_path, name, content):
    if content is DLL:  # the header's offset, the counts, and the tables' addresses
        offsets = [60, 68, 200, 208, 304, 344, 348]
        offsets += [TABLES_OFFSET + offset for offset in (20, 28, 32)]
    else:
        header_offset = content.index(b"\xcf\xfa\xed\xfe")
        symtab_offset = content.index(struct.pack("<II", 2, 24))
        offsets = [header_offset + offset for offset in (12, 16, 20, 36, 80, 96, 152)]
        offsets += [symtab_offset + offset for offset in (4, 8, 16, 44)]
    rng, files = random.Random(16), {}
    for offset in offsets:
        for value in 0x7FFFFFFF, *(rng.randrange(1 << 24, 1 << 32) for _ in range(4)):
            mutant = content[:offset] + struct.pack("<I", value) + content[offset + 4 :]
            files[f"{offset}-{value}/{name}"] = mutant
    assert set(doctor(write_files(tmp_path, files)).unread) == set(files)


@parametrize_format
def test_random_corruption_never_raises(tmp_path, name, content):
    rng = random.Random(16)
    files = {"dependent.so": make_macho_extension("@loader_path/0/a.dylib")}
    offsets = [offset for offset in range(len(content) - 4) if any(content[offset : offset + 4])]
    for index in range(400):
        mutant = bytearray(content)
        for offset in rng.choices(offsets, k=rng.choice((1, 3, 20))):
            mutant[offset] = rng.choice((0, 1, 0x7F, 0xFF, rng.randrange(256)))
        files[f"{index}/{name}"] = bytes(mutant)
    report = doctor(write_files(tmp_path, files))
    unreadable_paths = {finding.path for finding in report.findings if finding.code == "unreadable"}
    assert unreadable_paths == set(report.unread)
    assert 40 < len(report.unread) < 400
