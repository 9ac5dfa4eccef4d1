"""Extract a `Binary` from an ELF file."""

import re
from dataclasses import replace
from functools import partial

from toolkit.binary.elf import validation
from toolkit.binary.elf.dynamic import (
    DF_1_NOOPEN,
    DF_1_PIE,
    DT_FLAGS_1,
    DynamicSegment,
    read_dynamic_segment,
)
from toolkit.binary.elf.image import ET_EXEC, PT_INTERP, ElfImage
from toolkit.binary.elf.relocations import find_pointers
from toolkit.binary.elf.symbols import SymbolTable
from toolkit.binary.library_categories import (
    TRACKED_SYMBOL_PREFIXES,
    is_numeric_library,
    is_tracked_library,
)
from toolkit.binary.library_detection import DETECTION_SYMBOL_PREFIXES, add_detected_libraries
from toolkit.binary.metadata import Binary
from toolkit.binary.reader import FormatError

_GLIBC_VERSION_PATTERN = re.compile(r"GLIBC_(\d{1,4}(?:\.\d{1,4})+)")
_GLIBC_FEATURE_VERSIONS = {"GLIBC_ABI_DT_RELR": (2, 36)}
_GPU_MACHINES = (190, 205, 224)  # e_machine of NVIDIA's, Intel's and AMD's device code


def is_object_file(head: bytes) -> bool:
    """Return whether e_type in the ELF header `head` is ET_REL, in either byte order."""
    return head[16:18] in (b"\1\0", b"\0\1")


def read_elf(descriptor: int, path: str) -> Binary | None:
    """Return None for a file that no CPU process can load.

    If the file is corrupt after its headers, return the readable part with `corruption` set.
    """
    image = ElfImage(descriptor)
    if not image.is_loadable or image.e_machine in _GPU_MACHINES:
        return None
    binary = Binary(
        path,
        corruption="it is truncated" if image.is_truncated else image.corruption,
        is_packed=image.is_packed,
        # An invalid segment can make the dynamic segment unreadable, so it is checked first.
        load_error=validation.get_segment_error(image),
    )
    try:
        dynamic = read_dynamic_segment(image)
        binary = _add_load_errors(_add_linkage(binary, image, dynamic), image, dynamic)
        symbols = SymbolTable(image, dynamic)
        binary = replace(binary, required_glibc=_find_required_glibc(dynamic, symbols))
        imports = _read_tracked_imports(dynamic, symbols)
        binary = replace(binary, imports=imports, exports=symbols.read_exports())
        return _add_libraries(binary, image, dynamic, symbols)
    except FormatError as error:
        return replace(binary, corruption=binary.corruption or str(error))


def _add_linkage(binary: Binary, image: ElfImage, dynamic: DynamicSegment) -> Binary:
    needed_versions: dict[str, set[str]] = {}
    for version in dynamic.version_needs:
        if not version.is_weak and (is_tracked_library(version.library) or "OMP_" in version.name):
            needed_versions.setdefault(version.library, set()).add(version.name)
    has_library_name = dynamic.soname or ".so" in binary.name
    is_executable = bool(
        (image.get_segments(PT_INTERP) and not has_library_name)
        or image.file_type == ET_EXEC
        or dynamic.tags.get(DT_FLAGS_1, 0) & DF_1_PIE
    )
    return replace(
        binary,
        elf_machine=(image.e_machine, image.is_64_bit),
        is_executable=is_executable,
        needed=tuple(dict.fromkeys(dynamic.needed)),
        soname=dynamic.soname,
        rpath=dynamic.rpath,
        runpath=dynamic.runpath,
        defined_versions=frozenset(dynamic.defined_versions),
        needed_versions={library: frozenset(names) for library, names in needed_versions.items()},
        has_executable_stack=image.has_executable_stack,
    )


def _add_load_errors(binary: Binary, image: ElfImage, dynamic: DynamicSegment) -> Binary:
    header_error = None if binary.is_executable else validation.get_header_error(image)
    load_error = binary.load_error or header_error or validation.get_version_error(image, dynamic)
    return replace(
        binary,
        load_error=load_error,
        alignment_error=validation.get_alignment_error(image),
        forbids_dlopen=bool(dynamic.tags.get(DT_FLAGS_1, 0) & DF_1_NOOPEN),
    )


def _add_libraries(
    binary: Binary, image: ElfImage, dynamic: DynamicSegment, symbols: SymbolTable
) -> Binary:
    matches = symbols.find_by_prefix(DETECTION_SYMBOL_PREFIXES)
    exports = {symbol.name: symbol.address for symbol in matches if symbol.is_exported}
    imports = {symbol.name for symbol in matches if not symbol.is_defined and not symbol.is_weak}
    pointer_finder = partial(find_pointers, image, dynamic)
    return add_detected_libraries(binary, image, exports, imports, pointer_finder)


def _read_tracked_imports(dynamic: DynamicSegment, symbols: SymbolTable) -> tuple[str, ...]:
    """Return the undefined symbols that a tracked library may define.

    Any library can define an unversioned symbol. The interpreter defines Python's C API.
    """
    version_indexes = {
        version.version_index
        for version in dynamic.version_needs
        if is_numeric_library(version.library)
    }
    names = symbols.read_imports(version_indexes)
    if any(map(is_numeric_library, dynamic.needed)):
        return tuple(name for name in names if not name.startswith(("Py", "_Py")))
    return tuple(name for name in names if name.startswith(TRACKED_SYMBOL_PREFIXES))


def _find_required_glibc(
    dynamic: DynamicSegment, symbols: SymbolTable
) -> tuple[tuple[int, ...], str] | None:
    """Return the newest glibc version that the file needs, and a symbol that has that version."""
    requirements = [
        (glibc, version)
        for version in dynamic.version_needs
        if not version.is_weak and (glibc := _parse_glibc_version(version.name))
    ]
    if not requirements:
        return None
    glibc, version = max(requirements)
    symbol = symbols.find_by_version(version.version_index)
    return glibc, f"{symbol.name}@{version.name}" if symbol else version.name


def _parse_glibc_version(symbol_version: str) -> tuple[int, ...] | None:
    if match := _GLIBC_VERSION_PATTERN.fullmatch(symbol_version):
        return tuple(map(int, match[1].split(".")))
    return _GLIBC_FEATURE_VERSIONS.get(symbol_version)
