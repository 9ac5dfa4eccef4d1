"""Make a prebuilt library link against an older libstdc++. Standard library only.

Usage: cxx_compat.py LIBRARY, with CC set and patchelf on PATH.

Each import that is newer than GCC 7's C++ runtime is redirected to a small sibling library, which
is compiled from cxx_compat.c. If that file does not define an import, LIBRARY is left unchanged
and the exit code is 1.
"""

import os
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).with_name("tests")))

from binary_checks import find_new_cxx_imports, run_readelf

SONAME = "libcxxcompat_onednn.so.1"
SYMBOL_PREFIX = "onednn_compat_"
ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
VERNEED = struct.Struct("<HHIII")  # vn_version, vn_cnt, vn_file, vn_aux, vn_next
VERNAUX = struct.Struct("<IHHII")  # vna_hash, vna_flags, vna_other, vna_name, vna_next


def compile_compat_library(output: Path, temp_directory: Path) -> None:
    compiler, specs = os.environ["CC"], temp_directory / "builtin.specs"
    # conda's specs would add the build environment to the RPATH.
    specs.write_bytes(subprocess.check_output([compiler, "-dumpspecs"]))
    flags = ["-O2", "-fPIC", "-fexceptions", "-shared", "-s", f"-specs={specs}"]
    flags += [f"-Wl,-soname,{SONAME},-rpath,$ORIGIN,-z,relro,-z,now", f"-L{output.parent}"]
    source = Path(__file__).with_suffix(".c")
    subprocess.run([compiler, *flags, source, "-lstdc++", "-ldl", "-o", output], check=True)


def remove_version_requirements(library: Path, versions: set[str]) -> None:
    """patchelf can unversion a symbol, but leaves its version in .gnu.version_r."""
    table = run_readelf("--version-info", library).partition("Version needs section")[2]
    indexes = {
        int(index)
        for name, index in re.findall(r"Name: (\S+) .* Version: (\d+)", table)
        if name in versions
    }
    offset = int(re.findall(r"Offset: (0x\w+)", table)[0], 16)
    data = bytearray(library.read_bytes())
    while True:
        revision, count, file_name, first, following = VERNEED.unpack_from(data, offset)
        entries, entry_offset = [], offset + first
        for _ in range(count):
            entries.append((entry_offset, VERNAUX.unpack_from(data, entry_offset)))
            entry_offset += entries[-1][1][4]
        retained = [entry for _, entry in entries if entry[2] not in indexes]
        if not retained:
            sys.exit(f"error: {library.name} requires only {', '.join(versions)} of a library")
        # The retained entries move into the first slots, whose links stay as they are.
        for position, entry in enumerate(retained, 1):
            slot_offset, slot = entries[position - 1]
            link = slot[4] if position < len(retained) else 0
            VERNAUX.pack_into(data, slot_offset, *entry[:4], link)
        VERNEED.pack_into(data, offset, revision, len(retained), file_name, first, following)
        if not following:
            break
        offset += following
    library.write_bytes(data)


def redirect_new_imports(library: Path, temp_directory: Path) -> None:
    imports = find_new_cxx_imports(library)
    if not imports:
        return
    with library.open("rb") as file:
        if file.read(len(ELF64_LITTLE_ENDIAN)) != ELF64_LITTLE_ENDIAN:
            sys.exit(f"error: {library.name} is not a 64-bit little-endian ELF file")
    compat_library = library.with_name(SONAME)
    compile_compat_library(compat_library, temp_directory)
    defined_symbols = re.findall(
        rf" {SYMBOL_PREFIX}(\S+)", run_readelf("--dyn-syms", compat_library)
    )
    if missing := [f"{name}@{imports[name]}" for name in imports if name not in defined_symbols]:
        sys.exit(
            f"error: {library.name} imports {', '.join(missing)}, which neither an older C++ "
            "runtime nor cxx_compat.c defines, so a system compiler could not link it. "
            "Select another release with --onednn, or build from source without --prebuilt."
        )
    name_map = temp_directory / "symbols.map"
    name_map.write_text("".join(f"{name} {SYMBOL_PREFIX}{name}\n" for name in imports))
    cleared = [argument for name in imports for argument in ("--clear-symbol-version", name)]
    subprocess.run(["patchelf", *cleared, library], check=True)
    remove_version_requirements(library, set(imports.values()))
    changes = ["--rename-dynamic-symbols", str(name_map), "--add-needed", SONAME]
    subprocess.run(["patchelf", *changes, library], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        redirect_new_imports(Path(sys.argv[1]).resolve(), Path(directory))
