"""The output directory of `toolkit build`, which follows the rules of `publish`."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import zstandard
from helpers.publishing import REPODATA_KEY, edit_repodata, read_repodata, run_publish
from helpers.sample_channels import (
    compute_sha256,
    create_directory_snapshot,
    create_package,
    create_wheel,
    index_channel,
    list_indexed_keys,
    open_channel_store,
)

from toolkit.channel.build_output import add_to_output_directory, validate_output_directory
from toolkit.conda.environments import solve_environment
from toolkit.core.context import Context
from toolkit.core.errors import InputError, ToolkitError
from toolkit.model.variant import QUICK_BUILD_KEY


@pytest.fixture
def output(tmp_path):
    return tmp_path / "output"


def add_package(output, name, *args, **options):
    """Add a package from a file that is named by its hash, as in the cache. Return its step."""
    path = create_package(output.parent / "work", name, *args, **options)
    cached_path = path.rename(output.parent / compute_sha256(path.read_bytes()))
    (step,) = add_to_output_directory(Context(), output, {path.name: cached_path})
    return step


def list_keys(output):
    return list_indexed_keys(open_channel_store(output))


def test_packages_are_added_to_their_subdirs(context, output):
    add_to_output_directory(context, output, {})
    assert (output / "noarch/repodata.json").exists()
    assert add_package(output, "a", about={"extra": {QUICK_BUILD_KEY: True}}).file.path.is_file()
    add_package(output, "b", subdir="noarch", noarch="generic", suffix=".tar.bz2")
    assert list_keys(output) == {"linux-64/a-1.0-0.conda", "noarch/b-1.0-0.tar.bz2"}


def test_rebuild_replaces_file_in_every_index_and_preserves_patches(context, output):
    add_package(output, "a")
    index_channel(output, write_zst=True, write_shards=True)
    unpatched_path = output / "linux-64/repodata_from_packages.json"
    unpatched_path.write_bytes((output / REPODATA_KEY).read_bytes())
    with edit_repodata(output) as repodata:
        repodata["packages.conda"]["a-1.0-0.conda"]["constrains"] = ["z"]
    package = add_package(output, "a", data=b"again").file
    assert list_keys(output) == {package.key}
    assert read_repodata(output)["packages.conda"][package.path.name]["constrains"] == ["z"]
    compressed_data = (output / f"{REPODATA_KEY}.zst").read_bytes()
    assert zstandard.decompress(compressed_data) == (output / REPODATA_KEY).read_bytes()
    assert package.sha256 in unpatched_path.read_text()
    records = solve_environment(context, ["a"], [output])
    assert [record.sha256.hex() for record in records] == [package.sha256]


@pytest.mark.parametrize(
    "history", ["published after", "published before", "lock file only", "added manually"]
)
def test_rebuild_does_not_replace_file_that_may_be_in_use(output, tmp_path, history):
    if history == "added manually":
        create_package(output, "a")
    elif history == "lock file only":  # the first release of `publish` wrote no marker file
        create_package(output, "b")
        index_channel(output)
        (output / ".publish.lock").touch()
    elif history == "published before":
        run_publish(output, create_package(tmp_path, "b"))
    add_package(output, "a")
    if history == "published after":
        run_publish(output, create_package(tmp_path, "a"))
    original_data = (output / "linux-64/a-1.0-0.conda").read_bytes()
    with pytest.raises(ToolkitError, match="Raise --build-number"):
        add_package(output, "a", data=b"again")
    assert (output / "linux-64/a-1.0-0.conda").read_bytes() == original_data
    assert "linux-64/a-1.0-0.conda" in list_keys(output)


@pytest.mark.parametrize("identity", [("mklml",), ("_openmp_mutex", "4.5", "20_gnu")])
def test_rebuild_preserves_dependency_package(output, identity):
    package = add_package(output, *identity).file
    assert add_package(output, *identity, data=b"again").action == "kept"
    assert compute_sha256(package.path.read_bytes()) == package.sha256


@pytest.mark.parametrize("name", ["a", "mklml"])
def test_rebuild_preserves_yank(context, output, name):
    package = add_package(output, name).file
    with edit_repodata(output) as expected_repodata:
        expected_repodata |= {"packages.conda": {}, "removed": [package.path.name]}
    add_package(output, name)
    add_package(output, name, data=b"again")
    add_to_output_directory(context, output, {})
    is_file_preserved = compute_sha256(package.path.read_bytes()) == package.sha256
    assert is_file_preserved == package.is_dependency_package
    assert read_repodata(output) == expected_repodata


def test_manual_changes_are_logged_and_indexed(output, caplog):
    deleted_path = add_package(output, "deleted").file.path
    add_package(output, "truncated").file.path.write_bytes(b"half")
    deleted_path.unlink()
    create_package(output, "added")
    (output / "linux-64/invalid-1-0.conda").write_text("<html>")
    snapshot = create_directory_snapshot(output)
    validate_output_directory(output)
    assert create_directory_snapshot(output) == snapshot
    assert "deleted-1.0-0.conda is in" in caplog.text
    assert "truncated-1.0-0.conda is corrupt" in caplog.text
    assert "added-1" in caplog.text
    assert "invalid-1-0" in caplog.text
    add_package(output, "truncated", data=b"again")
    assert list_keys(output) == {"linux-64/truncated-1.0-0.conda", "linux-64/added-1.0-0.conda"}


@pytest.mark.parametrize(
    "file_name",
    ["repodata.json", "repodata.json.zst", "repodata.json.bz2", "patch_instructions.json"],
)
def test_validation_rejects_corrupt_index(output, file_name):
    add_package(output, "a")
    (output / "linux-64" / file_name).write_text("<html>")
    with pytest.raises(InputError, match=file_name):
        validate_output_directory(output)


def test_validation_rejects_file_and_read_only_directory(output, monkeypatch):
    validate_output_directory(output)
    assert not output.exists()
    output.touch()
    for path in output, output / "child":
        with pytest.raises(InputError, match="is a file"):
            validate_output_directory(path)
    output.unlink()
    output.mkdir(0o555)
    if os.geteuid() == 0:  # root may write anywhere
        monkeypatch.setattr(os, "access", lambda path, mode: os.stat(path).st_mode & 0o200)  # noqa: PTH116
    with pytest.raises(InputError, match="read-only"):
        validate_output_directory(output)


def test_concurrent_builds_lose_no_package(output, tmp_path):
    def add_packages(index):
        paths = (
            create_package(tmp_path / str(index), f"unique{index}"),
            create_package(tmp_path / str(index), "a", data=b"%d" % index),
        )
        add_to_output_directory(Context(), output, {path.name: path for path in paths})

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(add_packages, range(8)))
    assert len(list_keys(output)) == 9


@pytest.mark.parametrize(("first_umask", "later_umask"), [(0o022, 0o077), (0o027, 0o000)])
def test_new_files_get_channel_permissions(output, tmp_path, first_umask, later_umask):
    original_umask = os.umask(first_umask)
    try:
        add_package(output, "a", subdir="noarch", noarch="generic")
        os.umask(later_umask)
        (output / ".publish.lock").unlink()
        add_package(output, "b")
        run_publish(output, create_package(tmp_path, "c"), create_wheel(tmp_path, "d"))
    finally:
        os.umask(original_umask)
    for path in output.rglob("*"):
        default_mode = 0o777 if path.is_dir() else 0o666
        assert path.stat().st_mode & 0o777 == default_mode & ~first_umask, path
