"""Zip and tar archives that contain libraries, and are not packages."""

import bz2
import gzip
import lzma
import random
import stat
import zipfile

import pytest
import zstandard
from helpers.commands import run_toolkit
from helpers.stub_artifacts import (
    Symlink,
    build_dependent,
    build_runtime,
    build_vendored_package,
    create_tar,
    get_severities,
)

from toolkit.diagnose.doctor import doctor

TAR_COMPRESSORS = {
    ".tar": bytes,
    ".tgz": gzip.compress,
    ".TAR.GZ": gzip.compress,
    ".tar.bz2": bz2.compress,
    ".tar.xz": lzma.compress,
    ".tar.zst": zstandard.compress,
}
parametrize_suffix = pytest.mark.parametrize("suffix", [".zip", ".jar", *TAR_COMPRESSORS])


def create_archive(directory, suffix, files):
    path = directory / f"sdk-1.0-linux{suffix}"
    if suffix in TAR_COMPRESSORS:
        path.write_bytes(TAR_COMPRESSORS[suffix](create_tar(files)))
        return path
    with zipfile.ZipFile(path, "w") as zip_file:
        for name, content in files.items():
            info = zipfile.ZipInfo(name)
            file_type = stat.S_IFLNK if isinstance(content, Symlink) else stat.S_IFREG
            info.external_attr = file_type << 16
            zip_file.writestr(info, content, zipfile.ZIP_DEFLATED)
    return path


@parametrize_suffix
def test_archive_is_read_with_its_symlinks(tmp_path, suffix):
    files = {
        "sdk/lib/libengine.so": build_dependent(build_runtime("intel"), rpath="$ORIGIN"),
        "sdk/lib/libiomp5.so": Symlink("libomp.so"),
        "sdk/lib/libomp.so": build_runtime("llvm"),
    }
    report = doctor(create_archive(tmp_path, suffix, files))
    assert [(runtime.family, runtime.loaded) for runtime in report.openmp] == [("llvm", True)]
    assert (report.kind, report.findings) == ("archive", ())
    files |= build_vendored_package("a", "gnu") | {"../out": "x"}
    severities = get_severities(create_archive(tmp_path, suffix, files))
    assert severities == {"openmp-mixed": "error", "unsafe-path": "error"}


@parametrize_suffix
def test_truncated_archive_is_unreadable(tmp_path, suffix):
    path = create_archive(tmp_path, suffix, build_vendored_package("a", "gnu"))
    content, rng = path.read_bytes(), random.Random(16)
    for size in 0, *(rng.randrange(len(content) // 2) for _ in range(5)):
        path.write_bytes(content[:size])
        assert get_severities(path)["unreadable"] == "error"


def test_unsupported_archive_is_rejected_by_its_suffix(tmp_path):
    (tmp_path / "sdk.7z").write_text("x")
    assert "Unpack it" in run_toolkit("doctor", tmp_path / "sdk.7z", exit_code=2).stderr
