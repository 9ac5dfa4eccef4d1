"""Read a release from the value of --source."""

import http.server
from pathlib import Path

import pytest
from helpers.http_servers import serve_handler
from helpers.stub_sources import create_stub_archive, create_stub_source

from toolkit.artifacts import source
from toolkit.core.errors import InputError
from toolkit.model.command_settings import SourceSettings


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLKIT_CACHE_DIR", str(tmp_path / "cache"))


def read_release(context, location, **settings):
    return source.read_release(context, SourceSettings(source=str(location), **settings))


@pytest.mark.parametrize("archive_format", ["gztar", "xztar", "zip"])
def test_version_is_read_from_archive(context, tmp_path, archive_format):
    archive_path = create_stub_archive(tmp_path / "é d", archive_format, version="3.10.0")
    release = read_release(context, archive_path)
    assert release.version == "3.10"
    assert (
        "3.10.0" in (source.get_source_directory(context, release) / "CMakeLists.txt").read_text()
    )


def test_directory_may_have_trailing_slash(context, tmp_path):
    directory = create_stub_source(tmp_path / "s")
    assert read_release(context, f"{directory}/").directory == tmp_path / "s"


def test_url_is_downloaded_and_stored_without_credentials(context, tmp_path):
    archive_path = Path(create_stub_archive(tmp_path))
    with serve_handler(http.server.SimpleHTTPRequestHandler, directory=tmp_path) as url:
        address = f"{url.removeprefix('http://')}/{archive_path.name}"
        release = read_release(context, f"http://me:secret@{address}?token=secret")
    assert release.url == f"http://{address}"
    assert release.sha256 == read_release(context, archive_path).sha256
    assert (source.get_source_directory(context, release) / "CMakeLists.txt").exists()


def test_invalid_source_is_rejected(context, tmp_path):
    archive_path = Path(create_stub_archive(tmp_path))
    (tmp_path / "truncated.tar.gz").write_bytes(archive_path.read_bytes()[:40])
    for location, settings, expected_message in [
        (tmp_path / "absent", {}, "does not exist"),
        (tmp_path, {}, "not oneDNN's source"),
        (tmp_path / "truncated.tar.gz", {}, "not a valid"),
        (archive_path, {"sha256": "0" * 64}, "has the sha256"),
        (archive_path, {"onednn": "3.8"}, "contains oneDNN 3.7.2"),
        (create_stub_source(tmp_path / "old", "1.7.0"), {}, "another API"),
        ("ftp://host/a.tgz", {}, "got a ftp URL"),
    ]:
        with pytest.raises(InputError, match=expected_message):
            read_release(context, location, **settings)


def test_oversized_archive_is_rejected(context, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(InputError, match="too large"):
        read_release(context, create_stub_archive(tmp_path))
