"""Corrupt files are `unreadable`, and extraction never writes outside the output directory."""

import bz2
import json
import os
import struct
import tarfile
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import pytest
from helpers.commands import run_toolkit
from helpers.stub_artifacts import (
    Symlink,
    build_libdnnl,
    build_library,
    build_static_onednn,
    build_vendored_package,
    create_conda_package,
    create_tar,
    create_wheel,
    generate_headers,
    get_severities,
    write_files,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from toolkit.artifacts import CondaPackage, CorruptArtifactError, limits, open_archive
from toolkit.core.errors import InputError
from toolkit.diagnose.doctor import doctor
from toolkit.diagnose.verify import verify

SEEDED_SETTINGS = settings(derandomize=True, database=None, deadline=None, max_examples=300)
PACKAGE_FACTORIES = {
    "wheel": create_wheel,
    "conda": create_conda_package,
    "bz2": partial(create_conda_package, extension=".tar.bz2"),
}
LIBRARY_CORRUPTIONS = {
    "header": lambda content: content[:10],
    "segments": lambda content: content[:700],
    "sections": lambda content: content[:-40],
    "packed": lambda content: content + b"UPX!" + bytes(32),
    "empty": lambda content: b"",
    "zeroed": lambda content: bytes(64) + content[64:],
}
MUTATIONS = st.lists(
    st.tuples(st.floats(0, 1), st.sampled_from([b"\0" * 8, b"\xff" * 8]) | st.binary(max_size=8)),
    max_size=6,
)
parametrize_format = pytest.mark.parametrize(
    "create_package", PACKAGE_FACTORIES.values(), ids=PACKAGE_FACTORIES
)


def mutate_bytes(content, mutations, offsets):
    """Each mutation is (relative position in the sequence `offsets`, replacement bytes)."""
    data = bytearray(content)
    for position, replacement in mutations:
        offset = offsets[int(position * (len(offsets) - 1))]
        data[offset : offset + len(replacement)] = replacement
    return bytes(data)


@pytest.fixture(scope="module")
def mutation_targets():
    """(library, offsets near its nonzero bytes), by whether the library has a section table."""
    library = build_libdnnl(rpath="$ORIGIN")
    libraries = {True: library, False: mutate_bytes(library, [(0, bytes(8))], [40])}
    return {
        has_sections: (
            content,
            [offset for offset in range(4, len(content)) if any(content[offset - 3 : offset + 4])],
        )
        for has_sections, content in libraries.items()
    }


@parametrize_format
@pytest.mark.parametrize("corrupt_library", LIBRARY_CORRUPTIONS.values(), ids=LIBRARY_CORRUPTIONS)
def test_scan_continues_after_a_corrupt_library(tmp_path, create_package, corrupt_library):
    files = {"a/bad.so": corrupt_library(build_library()), "b/ok.so": build_static_onednn()}
    report = doctor(create_package(tmp_path, files))
    assert [(finding.code, finding.severity, finding.path) for finding in report.findings] == [
        ("unreadable", "warning", "a/bad.so")
    ]
    assert report.onednn[0].version == "3.7.2"


def test_text_files_and_a_missing_section_table_are_not_corruption(tmp_path):
    library = mutate_bytes(build_static_onednn(), [(0, bytes(8)), (1, bytes(4))], [40, 60])
    files = {"libc.so": "GROUP ( libc.so.6 )", "libdnnl.so": "libdnnl.so.3", "a.so": library}
    report = doctor(create_wheel(tmp_path, files))
    assert (report.findings, report.onednn[0].version) == ((), "3.7.2")


@parametrize_format
@pytest.mark.parametrize("size_fraction", [0, 0.5, 0.99])
def test_truncated_archive_does_not_affect_the_next(tmp_path, create_package, size_fraction):
    truncated_path = create_package(tmp_path / "a", {"a.so": build_library()})
    valid_path = create_package(tmp_path, {"a.so": build_static_onednn()})
    os.truncate(truncated_path, int(truncated_path.stat().st_size * size_fraction))
    result = run_toolkit("doctor", truncated_path, valid_path, "--json", exit_code=1)
    truncated_report, valid_report = result.json["reports"]
    assert {finding["code"] for finding in truncated_report["findings"]} == {"unreadable"}
    assert valid_report["onednn"][0]["version"] == "3.7.2"


@pytest.mark.parametrize("tail", [b"", b"garbage!" * 200], ids=["truncated", "corrupt"])
def test_tar_that_ends_between_two_members_is_unreadable(tmp_path, tail):
    index = json.dumps({"name": "a", "version": "1", "build": "0"})
    path = tmp_path / "a-1-0.tar.bz2"
    path.write_bytes(bz2.compress(create_tar({"info/index.json": index, "a": "x"})[:1024] + tail))
    assert get_severities(path) == {"unreadable": "error"}


def test_verify_validates_every_checksum_of_a_wheel(tmp_path):
    path = tmp_path / "a-1-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as zip_file:
        zip_file.writestr("a.py", "original")
    assert verify([path])[0].ok
    path.write_bytes(path.read_bytes().replace(b"original", b"modified"))
    assert get_severities(verify([path])[0]) == {"unreadable": "error"}


@SEEDED_SETTINGS
@given(mutations=MUTATIONS, has_sections=st.booleans())
def test_mutated_library_produces_a_report(mutation_targets, mutations, has_sections):
    content, offsets = mutation_targets[has_sections]
    files = {"libdnnl.so.3": mutate_bytes(content, mutations, offsets)}
    with tempfile.TemporaryDirectory() as directory:
        report = doctor(write_files(Path(directory), files))
    assert json.dumps(report.to_json())
    assert mutations or report.onednn[0].version == "3.7.2"


@parametrize_format
@settings(SEEDED_SETTINGS, max_examples=150)
@given(MUTATIONS)
def test_mutated_archive_produces_a_report_or_a_limit_error(create_package, mutations):
    files = build_vendored_package("demo", "gnu") | generate_headers()
    with tempfile.TemporaryDirectory() as directory:
        path = create_package(Path(directory), files)
        content = path.read_bytes()
        path.write_bytes(mutate_bytes(content, mutations, range(len(content))))
        try:
            (report,) = verify([path], consumers=False)
        except InputError as error:
            assert "exceeds the limit" in str(error)
        else:
            assert not report.ok or report.openmp[0].family == "gnu"


@pytest.mark.parametrize(
    "create_entries",
    [
        lambda directory: {"../external/x": "x"},
        lambda directory: {f"{directory}/x": "x"},
        lambda directory: {"lib": Symlink(directory), "lib/x": "x"},
        lambda directory: {"a": Symlink("../external"), "a/x": Symlink("y")},
    ],
    ids=["parent", "absolute", "file through link", "link through link"],
)
def test_unsafe_entry_is_reported_and_not_extracted(tmp_path, create_entries):
    external_directory = tmp_path / "external"
    external_directory.mkdir()
    path = create_conda_package(tmp_path, create_entries(external_directory) | generate_headers())
    assert get_severities(path) == {"unsafe-path": "error"}
    assert not verify([path])[0].ok
    with pytest.raises(CorruptArtifactError, match="is unsafe"):
        CondaPackage(path).extract(tmp_path / "output")
    assert not list(external_directory.iterdir())


def test_extract_preserves_only_internal_symlinks(tmp_path):
    files = {"lib/a.so.1": "x", "lib/a.so": Symlink("a.so.1"), "lib/out": Symlink("/etc/passwd")}
    info = {"info/about.json": '{"license": "MIT"}'}
    package = CondaPackage(create_conda_package(tmp_path, files, info=info))
    package.extract(tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out/lib").iterdir()) == ["a.so", "a.so.1"]
    assert (tmp_path / "out/lib/a.so").read_text() == "x"
    assert (package.index["name"], package.about["license"]) == ("demo", "MIT")


def test_symlink_in_an_archive_never_resolves_to_a_host_file(tmp_path):
    files = build_vendored_package("demo", "gnu")
    host_library = write_files(tmp_path / "host", files) / "demo.libs/libgomp.so.1"
    for target in host_library, "libgomp.so.1":  # the second is a loop
        path = create_conda_package(tmp_path, files | {"demo.libs/libgomp.so.1": Symlink(target)})
        assert [runtime.path for runtime in doctor(path).openmp] == [None]


def test_directory_scan_skips_fifos_and_symlink_loops(tmp_path):
    os.mkfifo(tmp_path / "libpipe.so")
    files = {"loop": Symlink("."), "a.so": Symlink("a.so"), "ok.so": build_static_onednn()}
    assert [onednn.path for onednn in doctor(write_files(tmp_path, files)).onednn] == ["ok.so"]


def test_archive_with_too_many_entries_is_rejected(tmp_path):
    """Repeating one central directory entry is much faster than writing each with zipfile."""
    path = create_wheel(tmp_path, {})
    content = path.read_bytes()
    start, end = content.index(b"PK\1\2"), content.index(b"PK\5\6")
    directory = content[start:end] * (limits.MAX_ENTRIES + 1)
    trailer = struct.pack("<4s4x2H2I2x", b"PK\5\6", 0xFFFF, 0xFFFF, len(directory), start)
    path.write_bytes(content[:start] + directory + trailer)
    assert "100,000 entries" in run_toolkit("doctor", path, exit_code=2).stderr


def test_oversized_member_is_rejected_by_its_header(tmp_path):
    info = tarfile.TarInfo("lib/a.so")
    info.size = limits.MAX_FILE_BYTES + 1
    path = tmp_path / "a-1-0.tar.bz2"
    path.write_bytes(bz2.compress(info.tobuf(tarfile.GNU_FORMAT)))
    assert "8 GiB" in run_toolkit("doctor", path, exit_code=2).stderr


@parametrize_format
def test_archive_over_the_total_size_limit_is_rejected(tmp_path, create_package, monkeypatch):
    path = create_package(tmp_path, {"a": "x" * 3000, "b": "x" * 3000})
    monkeypatch.setattr(limits, "MAX_TOTAL_BYTES", 5000)
    with pytest.raises(InputError, match="exceeds the limit"):
        list(open_archive(path).iter_members())


def test_libraries_with_equal_size_and_stem_are_each_read(tmp_path):
    padding = bytes(100_000)
    versions = {"liba.so": "3.7.2", "liba.so.3": "3.7.2", "liba.so.3.7": "3.7.1"}
    files = {name: build_static_onednn(version) + padding for name, version in versions.items()}
    report = doctor(create_wheel(tmp_path, files))
    assert {onednn.path: onednn.version for onednn in report.onednn} == versions


@pytest.mark.parametrize("field", ["CRC", "file_size", "compress_size"])
def test_member_that_contradicts_its_zip_header_is_unreadable(tmp_path, field):
    path = tmp_path / "a-1-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zip_file:
        zip_file.writestr("a.so", build_library() + bytes(100_000))
        info = zip_file.getinfo("a.so")
        setattr(info, field, getattr(info, field) // 2)
    assert get_severities(path) == {"unreadable": "warning"}


def test_duplicate_index_json_is_unsafe(tmp_path):
    path = create_conda_package(tmp_path, {"info/index.json": '{"name": "other"}'})
    assert get_severities(path) == {"unsafe-path": "error"}
