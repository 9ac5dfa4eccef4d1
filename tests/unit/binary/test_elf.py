"""The ELF parser, with pyelftools as the oracle."""

import struct

import pytest
from helpers.elf_oracle import compare_elf_parsers, parse_with_pyelftools, parse_with_toolkit
from helpers.stub_artifacts import build_libdnnl, build_library, write_files

from toolkit.binary.elf import ELF_MAGIC, ElfImage
from toolkit.binary.reader import CHUNK_SIZE, Span
from toolkit.binary.search import find_patterns


def test_32_bit_library_matches_pyelftools(tmp_path):
    source = "int g(void); int f(void) { return g(); }"
    flags = ("-m32", "-nostdlib")
    content = build_library(source, "lib32.so", flags=flags, version_script="V1 { f; };")
    assert compare_elf_parsers(write_files(tmp_path, {"lib32.so": content})) == 1


def test_big_endian_library_matches_pyelftools(tmp_path):
    strings = b"\0libgomp.so.1\0"
    dynamic = struct.pack(">8Q", 1, 1, 5, 240, 10, len(strings), 0, 0)
    header = struct.pack(
        ">4s3B9xHHIQQQI6H", ELF_MAGIC, 2, 2, 1, 3, 21, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0
    )
    segments = struct.pack(">IIQQQQQQ", 1, 4, 0, 0, 0, 254, 254, 8)
    segments += struct.pack(">IIQQQQQQ", 2, 4, 176, 176, 176, 64, 64, 8)
    write_files(tmp_path, {"a": header + segments + dynamic + strings})
    with (tmp_path / "a").open("rb") as file:
        assert parse_with_toolkit(file)["needed"] == ["libgomp.so.1"]
        assert parse_with_toolkit(file)["segments"] == parse_with_pyelftools(file)["segments"]


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_symbols_are_read_without_a_section_table(tmp_path, hash_style):
    content = build_libdnnl(flags=(f"-Wl,--hash-style={hash_style}",))
    write_files(tmp_path, {"original": content, "stripped": content[:40] + bytes(8) + content[48:]})
    with (
        (tmp_path / "original").open("rb") as original_file,
        (tmp_path / "stripped").open("rb") as stripped_file,
    ):
        assert parse_with_toolkit(stripped_file) == parse_with_pyelftools(original_file)


def test_pattern_across_two_chunks_is_found_once(tmp_path):
    addresses = [CHUNK_SIZE - 3, CHUNK_SIZE + 10]
    data = bytes(addresses[0]) + b"marker" + bytes(7) + b"marker"
    span = Span(len(build_library()), len(data), 0)
    write_files(tmp_path, {"a": build_library() + data})
    with (tmp_path / "a").open("rb") as file:
        matches = find_patterns(ElfImage(file.fileno()), [span], [b"marker"], 9)
    assert matches == {b"marker": addresses}
