"""Archives are detected by content, and the documented limits are enforced."""

import bz2
import gzip
import hashlib
import io
import json
import lzma
import tarfile
import tracemalloc
import zipfile

import pytest
import zstandard
from helpers.commands import run_toolkit
from helpers.stub_artifacts import (
    build_library,
    build_vendored_package,
    create_conda_package,
    create_tar,
    create_wheel,
    get_severities,
    install_conda_files,
    write_files,
)

from toolkit import api
from toolkit.artifacts import limits, open_file_tree
from toolkit.core.errors import InputError
from toolkit.diagnose.doctor import doctor
from toolkit.diagnose.verify import verify

MIXED_RUNTIMES = {"openmp-mixed": "error"}


def create_mixed_files():
    return build_vendored_package("a", "gnu") | build_vendored_package("b", "intel")


def create_zip(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def compress_with_long_window(data):
    """Return the output of `zstd --long=31` for a pipe."""
    parameters = zstandard.ZstdCompressionParameters(window_log=31, compression_level=1)
    stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    return stream.compress(data) + stream.flush()


FORMATS = {
    "tar": create_tar,
    "gzip": lambda files: gzip.compress(create_tar(files)),
    "bzip2": lambda files: bz2.compress(create_tar(files)),
    "xz": lambda files: lzma.compress(create_tar(files), preset=0),
    "lzma": lambda files: lzma.compress(create_tar(files), lzma.FORMAT_ALONE, preset=0),
    "zstd": lambda files: zstandard.compress(create_tar(files)),
    "zstd-long": lambda files: compress_with_long_window(create_tar(files)),
    "zip": create_zip,
    "zip-bzip2": lambda files: create_zip(files, zipfile.ZIP_BZIP2),
    "zip-lzma": lambda files: create_zip(files, zipfile.ZIP_LZMA),
}
parametrize_format = pytest.mark.parametrize("create_archive", FORMATS.values(), ids=FORMATS)


@parametrize_format
def test_content_selects_the_format(tmp_path, create_archive):
    content = create_archive(create_mixed_files())
    for name in "a.tar", "a.tar.gz", "a.tar.bz2", "a.tar.zst", "a.zip", "download":
        assert get_severities(write_files(tmp_path, {name: content}) / name) == MIXED_RUNTIMES, name


def test_tar_entry_name_is_not_mistaken_for_a_magic_number(tmp_path):
    write_files(tmp_path, {"a.tar": create_tar({"BZh91AY&SY": ""} | create_mixed_files())})
    assert get_severities(tmp_path / "a.tar") == MIXED_RUNTIMES


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_zip_member_is_decompressed_in_bounded_memory(tmp_path, method):
    size = 48 << 20
    write_files(tmp_path, {"a.zip": create_zip({"zeros": bytes(size), "empty": b""}, method)})
    total_size = 0
    tracemalloc.start()
    try:
        for member in open_file_tree(tmp_path / "a.zip").iter_members():
            with member.open() as stream:
                while chunk := stream.read(1 << 16):
                    total_size += len(chunk)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert total_size == size and peak_bytes < size // 4


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
@pytest.mark.parametrize("field", ["CRC", "file_size", "compress_size"])
def test_corrupt_zip_member_is_unreadable(tmp_path, method, field):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", method) as archive:
        archive.writestr("a.so", build_library())
        info = archive.getinfo("a.so")
        setattr(info, field, getattr(info, field) // 2)
    assert get_severities(tmp_path / "a.zip") == {"unreadable": "warning"}


def test_verify_rejects_a_zstd_window_that_conda_cannot_decompress(tmp_path):
    path = create_conda_package(tmp_path, {"lib/a.so": build_library()})
    with zipfile.ZipFile(path) as archive:
        components = {name: archive.read(name) for name in archive.namelist()}
    name = "pkg-demo-1.0-h0_0.tar.zst"
    components[name] = compress_with_long_window(zstandard.decompress(components[name]))
    path.write_bytes(create_zip(components, zipfile.ZIP_STORED))
    with pytest.raises(zstandard.ZstdError, match="too much memory"):  # the call that conda makes
        zstandard.ZstdDecompressor().stream_reader(components[name]).read(1)
    assert get_severities(path) == {}
    assert get_severities(verify([path])[0]) == {"unreadable": "error"}


def test_zip_at_the_entry_and_name_limits_is_accepted(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ENTRIES", 100)
    monkeypatch.setattr(limits, "MAX_NAME_BYTES", 1000)
    names = [f"{index:010}" for index in range(100)]

    def run_doctor(entry_names):
        content = create_zip(dict.fromkeys(entry_names, ""))
        return doctor(write_files(tmp_path, {"a.zip": content}) / "a.zip")

    assert run_doctor(names).complete
    with pytest.raises(InputError, match="MiB of names"):
        run_doctor([*names[1:], "x" * 11])
    monkeypatch.setattr(zipfile.ZipInfo, "_decodeExtra", None)  # no entry may be parsed
    with pytest.raises(InputError, match="100 entries"):
        run_doctor(map(str, range(101)))


def test_zip_directory_headers_do_not_count_as_names(tmp_path):
    name_size = 4096
    names = (f"{index:0{name_size}}" for index in range(limits.MAX_NAME_BYTES // name_size))
    write_files(tmp_path, {"a.zip": create_zip(dict.fromkeys(names, ""), zipfile.ZIP_STORED)})
    assert doctor(tmp_path / "a.zip").complete


def test_oversized_zip_directory_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ZIP_DIRECTORY_BYTES", 1000)
    write_files(tmp_path, {"a.zip": create_zip({"a" * 1000: ""})})
    with pytest.raises(InputError, match="central directory"):
        doctor(tmp_path / "a.zip")


@parametrize_format
@pytest.mark.parametrize("create_container", [write_files, create_wheel, create_conda_package])
def test_nested_archive_is_skipped_regardless_of_its_name(
    tmp_path, create_archive, create_container
):
    names = "data/blob", "data/dnnl.txt", "data/model.npz", "data/module.py", "data/x.h"
    content = create_archive({"a.so": build_library()})
    report = doctor(create_container(tmp_path, dict.fromkeys(names, content)))
    assert (set(get_severities(report)), report.unread, report.complete) == (
        {"not-read"},
        names,
        False,
    )


@pytest.mark.parametrize("compress", [bytes, gzip.compress, zstandard.compress])
def test_image_layers_are_reported_as_not_read(tmp_path, compress):
    layer = compress(create_tar(create_mixed_files()))
    blob_path = f"blobs/sha256/{hashlib.sha256(layer).hexdigest()}"
    files = {"oci-layout": json.dumps({"imageLayoutVersion": "1.0.0"}), blob_path: layer}
    write_files(
        tmp_path, {"image.tar": create_tar(files), "image": gzip.compress(create_tar(files))}
    )
    for path in tmp_path / "image.tar", tmp_path / "image", write_files(tmp_path / "layout", files):
        report = api.doctor(path, strict=True)
        assert (report.ok, report.complete, report.unread) == (False, False, (blob_path,))


@pytest.mark.parametrize("create_container", [write_files, create_wheel, create_conda_package])
def test_compressed_text_and_tensor_files_are_not_archives(tmp_path, create_container):
    arrays = {"a.npy": b"\x93NUMPY\1\0"}
    files = {"tool.1.gz": gzip.compress(b".TH TOOL 1\n" * 100), "a.npz": create_zip(arrays)}
    files["model.pt"] = create_zip({"model/data/0": bytes(8), "model/data.pkl": b"\x80\2"})
    assert doctor(create_container(tmp_path / "data", files)).unread == ()
    files = {"a.npz": create_zip(arrays | {"b.npy": build_library()})}
    assert doctor(create_container(tmp_path / "library", files)).unread == ("a.npz",)


def test_unsupported_archive_is_detected_by_content(tmp_path):
    write_files(tmp_path, {"sdk.tar": b"7z\xbc\xaf\x27\x1c" + bytes(tarfile.BLOCKSIZE)})
    assert "Unpack it" in run_toolkit("doctor", tmp_path / "sdk.tar", exit_code=2).stderr


@pytest.mark.parametrize("directory", [".toolkit-change", ".toolkit-backup"])
def test_transaction_and_backup_directories_are_not_scanned(tmp_path, directory):
    install_conda_files(tmp_path, "a", build_vendored_package("a", "gnu"))
    report = doctor(write_files(tmp_path / directory, build_vendored_package("b", "intel")).parent)
    assert [runtime.family for runtime in report.openmp] == ["gnu"]
