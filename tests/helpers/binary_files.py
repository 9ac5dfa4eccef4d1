"""Generate small Mach-O and PE files byte by byte, because the tests have no linker for them.

`unit/binary/test_macho_and_pe.py` validates the output with macholib and pefile.
"""

import struct

INTEL_STRINGS = b"__KMP_REGISTERED_LIB_%d\0@(#) Intel(R) OMP version: 5.0.20190109\0"
LLVM_STRINGS = b"__KMP_REGISTERED_LIB_%d\0@(#) LLVM OMP version: 5.0.20140926\0"
MKL_STRINGS = b"Product\x0020230613\0MKL_CBWR\0Intel MKL FATAL ERROR: %s\0"
KMP_SYMBOLS = ("__kmpc_fork_call", "GOMP_parallel")
# Each section's file offset equals its address.
CODE_OFFSET, STRINGS_OFFSET, DATA_OFFSET, TABLES_OFFSET = 0x1000, 0x2000, 0x3000, 0x4000
_PAGE_SIZE = 0x1000
_MACHO_CPU_TYPES = {"x86_64": 0x1000007, "arm64": 0x100000C}
_PE_MACHINE_TYPES = {"x86_64": 0x8664, "arm64": 0xAA64, "i386": 0x14C}
_ONEDNN_STRINGS = b"onednn_verbose,\0ref:any\0"


def _pack_sections(strings_data, onednn, encode_pointer, pointer_format="Q"):
    """Return the code, string and data sections.

    If `strings_data` contains `MKL_STRINGS`, the code is that of mkl_serv_get_version in 2023.2.
    """
    code = b"\xc3"
    if MKL_STRINGS in strings_data:
        code = bytes(200) + b"\xc7\x00\xe7\x07\0\0\xc7\x40\x08\x02\0\0\0\x48\x8d\x0d"
        status_address = STRINGS_OFFSET + strings_data.index(MKL_STRINGS)
        code += struct.pack("<i", status_address - (CODE_OFFSET + len(code) + 4))
    data = b""
    if onednn:
        version, cpu_runtime = onednn
        commit_pointer = encode_pointer(STRINGS_OFFSET + len(strings_data))
        strings_data += b"N/A\0" + _ONEDNN_STRINGS
        layout = "<III4xQII" if pointer_format == "Q" else "<IIIIII"
        data = struct.pack(layout, *map(int, version.split(".")), commit_pointer, cpu_runtime, 0)
    return b"".join(section.ljust(_PAGE_SIZE, b"\0") for section in (code, strings_data, data))


def _pack_name_command(command_type, name, fields=b""):
    body = fields + name.encode() + b"\0"
    body += bytes(-(len(body) + 12) % 8)
    return struct.pack("<III", command_type, len(body) + 12, 12 + len(fields)) + body


def _pack_segment(name, offset, size, sections=()):
    headers = (
        struct.pack("<16s16sQQI28x", section_name, name, address, _PAGE_SIZE, address)
        for section_name, address in sections
    )
    fields = 0x19, 72 + 80 * len(sections), name, offset, size, offset, size, 5, 5, len(sections)
    return struct.pack("<II16sQQQQIII4x", *fields) + b"".join(headers)


def make_macho(
    name=None,
    needed=(),
    *,
    weak=(),
    rpaths=(),
    exports=(),
    imports=(),
    strings_data=b"",
    onednn=None,
    architecture="arm64",
    macos=(11, 0),
    file_type=6,
    chained_fixups=True,
    sdk=0,
):
    """`name` is the install name. `onednn` is (version, value of DNNL_CPU_RUNTIME)."""
    strings, symbols = b" \0", b""
    for names, type_and_section, address in (exports, (0xF, 1), CODE_OFFSET), (imports, (1, 0), 0):
        for symbol_name in names:
            symbols += struct.pack("<IBBHQ", len(strings), *type_and_section, 0, address)
            strings += f"_{symbol_name}\0".encode()
    symtab = TABLES_OFFSET, len(exports) + len(imports), TABLES_OFFSET + len(symbols), len(strings)
    text_sections = [(b"__text", CODE_OFFSET), (b"__cstring", STRINGS_OFFSET)]
    libraries = (*needed, "/usr/lib/libSystem.B.dylib")
    commands = [
        _pack_segment(b"__TEXT", 0, DATA_OFFSET, text_sections),
        _pack_segment(b"__DATA_CONST", DATA_OFFSET, _PAGE_SIZE, [(b"__const", DATA_OFFSET)]),
        _pack_segment(b"__LINKEDIT", TABLES_OFFSET, len(symbols + strings)),
        struct.pack("<6I", 2, 24, *symtab),
        struct.pack("<8I48x", 0xB, 80, 0, 0, 0, len(exports), len(exports), len(imports)),
        struct.pack("<6I", 0x32, 24, 1, macos[0] << 16 | macos[1] << 8, sdk << 16, 0),
        *([_pack_name_command(0xD, name, bytes(12))] if name else []),
        *(_pack_name_command(0xC, library, bytes(12)) for library in libraries),
        *(_pack_name_command(0x80000018, library, bytes(12)) for library in weak),
        *(_pack_name_command(0x8000001C, rpath) for rpath in rpaths),
    ]
    cpu_type, commands_size = _MACHO_CPU_TYPES[architecture], sum(map(len, commands))
    header = struct.pack("<6I8x", 0xFEEDFACF, cpu_type, 0, file_type, len(commands), commands_size)
    fixup_bits = 2 << 51 if chained_fixups else 0
    sections = _pack_sections(strings_data, onednn, lambda address: address | fixup_bits)
    return (header + b"".join(commands)).ljust(CODE_OFFSET, b"\0") + sections + symbols + strings


def make_universal_macho(*slices):
    header, body = struct.pack(">II", 0xCAFEBABE, len(slices)), b""
    for content in slices:
        body += bytes(-len(body) % _PAGE_SIZE)
        cpu_type = int.from_bytes(content[4:8], "little")
        header += struct.pack(">5I", cpu_type, 0, _PAGE_SIZE + len(body), len(content), 12)
        body += content
    return header.ljust(_PAGE_SIZE, b"\0") + body


class _TableSection:
    """The PE section with the import and export tables."""

    def __init__(self):
        self.data = b""

    def add(self, content):
        """Append bytes or a string, and return its address."""
        self.data += bytes(-len(self.data) % 8)
        address = TABLES_OFFSET + len(self.data)
        self.data += content.encode() + b"\0" if isinstance(content, str) else content
        return address

    def add_import_directory(self, entries, entry_size):
        """Return the directory's address and size."""
        if not entries:
            return 0, 0
        return self.add(b"".join(entries) + bytes(entry_size)), entry_size * (len(entries) + 1)

    def add_export_directory(self, exports, forwards):
        """Return the directory's address and size. It must be the first content of the section."""
        names = sorted({*exports, *forwards})
        if not names:
            return 0, 0
        address = self.add(bytes(40))
        targets = [self.add(forwards[name]) if name in forwards else CODE_OFFSET for name in names]
        tables = ("I", targets), ("I", list(map(self.add, names))), ("H", range(len(names)))
        table_addresses = [
            self.add(struct.pack(f"<{len(names)}{type_code}", *values))
            for type_code, values in tables
        ]
        name_address = self.add("a.dll")
        header = struct.pack("<12x7I", name_address, 1, len(names), len(names), *table_addresses)
        self.data = header + self.data[40:]
        return address, len(self.data)


def make_pe(
    needed=(),
    *,
    delayed=(),
    exports=(),
    forwards=(),
    imports=("work",),
    strings_data=b"",
    onednn=None,
    architecture="x86_64",
    is_executable=False,
):
    """The file imports the symbols `imports` from each DLL in `needed` and `delayed`."""
    pointer_format, base = ("I", 0x10000000) if architecture == "i386" else ("Q", 0x180000000)
    tables, directories = _TableSection(), [(0, 0)] * 16
    directories[0] = tables.add_export_directory(exports, dict(forwards))

    def add_lookup_table():
        addresses = [tables.add(f"\0\0{name}") for name in imports]
        return tables.add(struct.pack(f"<{len(addresses) + 1}{pointer_format}", *addresses, 0))

    entries = [
        struct.pack("<I8xII", add_lookup_table(), tables.add(name), add_lookup_table())
        for name in (*needed, "KERNEL32.dll")
    ]
    directories[1] = tables.add_import_directory(entries, 20)
    entries = [
        struct.pack("<II4xII12x", 1, tables.add(name), add_lookup_table(), add_lookup_table())
        for name in delayed
    ]
    directories[13] = tables.add_import_directory(entries, 32)
    if pointer_format == "Q":
        layout, magic = "<H22xQII16xII4xH38xI", 0x20B
    else:
        layout, magic = "<H26xIII16xII4xH22xI", 0x10B
    optional_header = struct.pack(layout, magic, base, CODE_OFFSET, 512, 0x5000, 512, 2, 16)
    optional_header += b"".join(struct.pack("<II", *directory) for directory in directories)
    machine_type, flags = _PE_MACHINE_TYPES[architecture], 0x22 if is_executable else 0x2022
    header = b"MZ" + bytes(58) + struct.pack("<I4s", 64, b"PE")
    header += struct.pack("<HH12xHH", machine_type, 4, len(optional_header), flags)
    header += optional_header
    section_offsets = {
        b".text": CODE_OFFSET,
        b".rdata": STRINGS_OFFSET,
        b".data": DATA_OFFSET,
        b".idata": TABLES_OFFSET,
    }
    for name, offset in section_offsets.items():
        access = 0x60000020 if offset == CODE_OFFSET else 0x40000040
        header += struct.pack("<8sIIII12xI", name, _PAGE_SIZE, offset, _PAGE_SIZE, offset, access)
    sections = _pack_sections(strings_data, onednn, lambda address: base + address, pointer_format)
    return header.ljust(CODE_OFFSET, b"\0") + sections + tables.data.ljust(_PAGE_SIZE, b"\0")


def make_libomp_dylib(name="@rpath/libomp.dylib", strings_data=LLVM_STRINGS, **options):
    return make_macho(name, exports=KMP_SYMBOLS, strings_data=strings_data, **options)


def make_macho_extension(*needed, **options):
    return make_macho(
        needed=needed, exports=["PyInit_a"], imports=KMP_SYMBOLS[:1], file_type=8, **options
    )


def make_pe_extension(*needed, **options):
    return make_pe(needed, exports=["PyInit_a"], **options)


IOMP5_DLL = make_pe(exports=(*KMP_SYMBOLS, "_vcomp_fork"), strings_data=INTEL_STRINGS)
VCOMP_DLL = make_pe(exports=["_vcomp_fork", "omp_get_thread_num"])
