"""Parse an ELF file with the toolkit and with pyelftools, into results that can be compared."""

from elftools.elf.elffile import ELFFile

from toolkit.binary.elf import ELF_MAGIC, ElfImage, SymbolTable, read_dynamic_segment


def parse_with_toolkit(file):
    image = ElfImage(file.fileno())
    dynamic = read_dynamic_segment(image)
    return {
        "segments": [(segment.flags, *segment.span) for segment in image.segments],
        "needed": list(dynamic.needed),
        "soname": [dynamic.soname] if dynamic.soname else [],
        "rpath": [":".join(dynamic.rpath)] if dynamic.rpath else [],
        "runpath": [":".join(dynamic.runpath)] if dynamic.runpath else [],
        "version_needs": [version[:3] for version in dynamic.version_needs],
        "defined_versions": list(dynamic.defined_versions),
        "symbols": [
            (symbol.name, symbol.is_defined, symbol.is_weak, symbol.address)
            for symbol in SymbolTable(image, dynamic)
        ],
    }


def parse_with_pyelftools(file):
    elf = ELFFile(file)
    tags = [tag for section in elf.iter_sections("SHT_DYNAMIC") for tag in section.iter_tags()]
    fields = ("p_flags", "p_offset", "p_filesz", "p_vaddr")
    return {
        "segments": [tuple(segment[field] for field in fields) for segment in elf.iter_segments()],
        **{
            key: [getattr(tag, key) for tag in tags if tag.entry.d_tag == f"DT_{key.upper()}"]
            for key in ("needed", "soname", "rpath", "runpath")
        },
        "version_needs": [
            (library.name, version.name, version["vna_other"])
            for section in elf.iter_sections("SHT_GNU_verneed")
            for library, versions in section.iter_versions()
            for version in versions
        ],
        "defined_versions": [
            next(names).name
            for section in elf.iter_sections("SHT_GNU_verdef")
            for definition, names in section.iter_versions()
            if not definition["vd_flags"] & 1
        ],
        "symbols": [
            (
                symbol.name,
                symbol["st_shndx"] != "SHN_UNDEF",
                symbol["st_info"].bind == "STB_WEAK",
                symbol["st_value"],
            )
            for section in elf.iter_sections("SHT_DYNSYM")
            for symbol in section.iter_symbols()
        ],
    }


def compare_elf_parsers(directory):
    """Assert that both parsers agree on each ELF file in `directory`. Return the file count."""
    file_count = 0
    for path in directory.rglob("*"):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                if file.read(4) == ELF_MAGIC and ElfImage(file.fileno()).is_loadable:
                    assert parse_with_toolkit(file) == parse_with_pyelftools(file), path
                    file_count += 1
    return file_count
