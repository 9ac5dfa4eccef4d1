"""A corrupt cache entry is created again: a package, an index, a directory or a download."""

import os
import shutil
import time
from unittest import mock

import pytest
from helpers.http_servers import serve_responses
from helpers.install_samples import serve_with_body_hook
from helpers.sample_channels import (
    compute_sha256,
    create_package,
    create_public_channel,
    index_channel,
    read_installed_records,
)

from toolkit.conda import environments, package_cache
from toolkit.core.cache import ensure_cache_entry, get_cache_directory
from toolkit.core.context import Context
from toolkit.core.location import Location
from toolkit.network.download import download_file

CORRUPTIONS = {
    "deleted": lambda file: file.unlink(),
    "appended": lambda file: file.write_bytes(file.read_bytes() + b"!"),
    "same size": lambda file: file.write_bytes(file.read_bytes().upper()),
    "other mode": lambda file: file.chmod(0o700),
}
parametrize_corruptions = pytest.mark.parametrize(
    "corrupt_file", CORRUPTIONS.values(), ids=list(CORRUPTIONS)
)


@pytest.fixture
def zlib_entry():
    return get_cache_directory("rattler", "pkgs") / "zlib-2.0-0"


def create_environment(prefix, channel, specs=("zlib",)):
    with Context() as context:
        environments.create_environment(context, prefix, specs, [channel])


def delete_manifest(entry):
    """Leave `entry` as another installer would have extracted it."""
    (entry / "info/toolkit-manifest").unlink()


@parametrize_corruptions
def test_corrupt_package_is_fetched_again(
    installer, private_channel, stub_conda_forge, zlib_entry, prefix, tmp_path, corrupt_file
):
    create_environment(tmp_path / "first", stub_conda_forge)
    expected_mode = (tmp_path / "first/share/zlib.txt").stat().st_mode
    corrupt_file(zlib_entry / "share/zlib.txt")
    installer(private_channel, "zlib")
    assert (prefix / "share/zlib.txt").read_text() == "zlib-2.0-0"
    assert (prefix / "share/zlib.txt").stat().st_mode == expected_mode


@pytest.mark.parametrize(
    "path", ["info", "info/paths.json", "info/index.json", "../zlib-2.0-0.lock"]
)
def test_package_with_missing_metadata_is_fetched_again(
    stub_conda_forge, zlib_entry, tmp_path, path
):
    create_environment(tmp_path / "first", stub_conda_forge)
    (zlib_entry / path).rename(tmp_path / "deleted")
    create_environment(tmp_path / "second", stub_conda_forge)
    assert (tmp_path / "second/share/zlib.txt").read_text() == "zlib-2.0-0"


@pytest.mark.parametrize("has_manifest", [True, False])
def test_edit_in_environment_does_not_reach_new_environment(
    stub_conda_forge, zlib_entry, tmp_path, has_manifest
):
    create_environment(tmp_path / "first", stub_conda_forge)
    if not has_manifest:
        delete_manifest(zlib_entry)
    (tmp_path / "first/share/zlib.txt").write_text("zlib-edit!")
    create_environment(tmp_path / "second", stub_conda_forge)
    assert (tmp_path / "second/share/zlib.txt").read_text() == "zlib-2.0-0"
    assert (tmp_path / "first/share/zlib.txt").read_text() == "zlib-edit!"


def test_valid_package_is_not_fetched_again(context, zlib_entry, tmp_path):
    mirror = create_public_channel(tmp_path / "mirror")
    records = environments.solve_environment(context, ["zlib"], [mirror])
    environments.install_records(context, records, tmp_path / "first")
    shutil.rmtree(mirror)
    os.utime(tmp_path / "first/share/zlib.txt")
    environments.install_records(context, records, tmp_path / "second")
    delete_manifest(zlib_entry)
    environments.install_records(context, records, tmp_path / "third")
    assert "zlib" in read_installed_records(tmp_path / "third")


def test_only_corrupt_packages_are_removed_from_builder_caches(stub_conda_forge, tmp_path):
    create_environment(tmp_path / "first", stub_conda_forge, ["zlib", "libgomp"])
    rattler_cache = get_cache_directory("rattler", "pkgs")
    conda_cache = get_cache_directory("conda-pkgs")
    for name in "zlib-2.0-0", "libgomp-1.0-0":
        entry = shutil.copytree(rattler_cache / name, conda_cache / name)
        delete_manifest(entry)
        (entry / "info/repodata_record.json").write_text("{}")
    for cache in rattler_cache, conda_cache:
        (cache / "zlib-2.0-0/share/zlib.txt").write_text("zlib-edit!")
    (conda_cache / "extracting-1.0-0").mkdir()
    package_cache.remove_corrupt_packages()
    for cache in rattler_cache, conda_cache:
        assert not (cache / "zlib-2.0-0").exists()
        assert (cache / "libgomp-1.0-0").exists()
    assert (conda_cache / "extracting-1.0-0").exists()


def test_temp_directory_in_use_survives_clock_skew(monkeypatch):
    future_time = time.time() + 3 * 86_400
    monkeypatch.setattr(time, "time", lambda: future_time)
    with package_cache.create_temp_directory() as directory, package_cache.create_temp_directory():
        assert directory.is_dir()


@pytest.mark.parametrize("corruption", ["deleted", "same size", "same size and mtime", "stamp"])
def test_corrupt_index_is_fetched_again(installer, private_channel, tmp_path, corruption):
    mirror = create_public_channel(tmp_path / "mirror")
    create_package(mirror, "app", "1.0")
    create_package(mirror, "app", "2.0", subdir="noarch")
    with serve_with_body_hook(index_channel(mirror)) as url:
        args = private_channel, "--mirror", url, "--dry-run", "app", "--json"
        added_files = installer(*args).json["added"]
        cached_files = get_cache_directory("rattler", "repodata").glob("????????.json")
        (index_file,) = (file for file in cached_files if b"app-2.0" in file.read_bytes())
        if corruption == "same size and mtime":
            file_stat = index_file.stat()
            index_file.write_bytes(b"\0" * file_stat.st_size)
            os.utime(index_file, ns=(file_stat.st_atime_ns, file_stat.st_mtime_ns))
        elif corruption == "stamp":
            index_file.unlink()
            next(get_cache_directory("indexed").iterdir()).write_bytes(b"")
        else:
            CORRUPTIONS[corruption](index_file)
        assert installer(*args).json["added"] == added_files
    assert "app-2.0-0.conda" in added_files


@pytest.fixture
def populate_mock():
    def populate_directory(directory):
        (directory / "src").mkdir()
        (directory / "src/file").write_text("content")
        (directory / "link").symlink_to("src/file")

    return mock.Mock(side_effect=populate_directory)


def ensure_directory(populate_directory, **options):
    return ensure_cache_entry(Context(), "sources", "key", populate_directory, **options)


@parametrize_corruptions
def test_corrupt_directory_is_created_again(populate_mock, corrupt_file):
    corrupt_file(ensure_directory(populate_mock) / "src/file")
    assert (ensure_directory(populate_mock) / "link").read_text() == "content"
    assert populate_mock.call_count == 2


@pytest.mark.parametrize("manifest", ["", "[1]", '{"link": 1}'])
def test_directory_with_invalid_manifest_is_created_again(populate_mock, manifest):
    ensure_directory(populate_mock).with_name("key.done").write_text(manifest)
    ensure_directory(populate_mock)
    assert populate_mock.call_count == 2


def test_only_harmless_changes_to_directory_are_ignored(populate_mock):
    directory = ensure_directory(populate_mock)
    os.utime(directory / "src/file", (1, 1))
    (directory / "src/__pycache__").mkdir()
    (directory / "src/__pycache__/file.pyc").touch()
    ensure_directory(populate_mock)
    (directory / "src/extra.cpp").touch()
    ensure_directory(populate_mock, allow_new_files=True)
    assert populate_mock.call_count == 1
    assert not (ensure_directory(populate_mock) / "src/extra.cpp").exists()


def test_directory_is_validated_once_for_each_context():
    def ensure_file(context):
        return ensure_cache_entry(context, "tools", "once", lambda path: (path / "a").touch()) / "a"

    with Context() as context:
        ensure_file(context).unlink()
        assert not ensure_file(context).exists()
        with Context() as concurrent_context:
            assert ensure_file(concurrent_context).exists()
        ensure_file(context).unlink()
    with Context() as context:
        assert ensure_file(context).exists()


def test_corrupt_download_is_fetched_again():
    with serve_responses(lambda request: (200, {}, b"content")) as url:
        download_file(Context(), Location(f"{url}/file")).write_bytes(b"CONTENT")
        path = download_file(Context(), Location(f"{url}/file"), compute_sha256(b"content"))
    assert path.read_bytes() == b"content"
