"""`publish`, promotion and `yank` behave the same on a directory and on MinIO."""

import json

import pytest
from helpers.channel_indexers import list_available_wheels
from helpers.commands import run_toolkit
from helpers.http_servers import SECRET, USERNAME
from helpers.publishing import (
    GOMP_BUILD_1_FILES,
    GOMP_BUILD_1_PACKAGES,
    GOMP_BUILD_1_SPEC,
    REPODATA_KEY,
    STAGED_SIGNATURES,
    create_kit_wheels,
    edit_repodata,
    get_actions,
    list_yanked_keys,
    publish_paths,
    publish_unverified,
    run_publish,
)
from helpers.sample_channels import (
    compute_sha256,
    copy_channel,
    create_directory_snapshot,
    create_package,
    create_private_channel,
    create_wheel,
    list_indexed_keys,
    open_channel_store,
    read_installed_records,
)
from helpers.stub_onednn_packages import create_onednn_build

from toolkit import api


def get_authenticated_url(nginx, directory_name):
    return nginx.url.replace("//", f"//{USERNAME}:{SECRET}@") + f"/basic/{directory_name}"


def test_publish_skips_identical_file_and_rejects_different_one(target_location, tmp_path):
    source = tmp_path / "source"
    run_publish(target_location, create_package(source, "a"), create_wheel(source, "b"))
    store = open_channel_store(target_location)
    keys = [*list_indexed_keys(store), REPODATA_KEY, "simple/b/index.html"]
    snapshots = list(map(store.read_snapshot, keys))
    actions = get_actions(run_publish(target_location, source, "--json"))
    assert set(actions.values()) == {"unchanged"}
    for path in create_package(source, "a", data=b"new"), create_wheel(source, "b", data="new"):
        result = run_publish(target_location, create_package(source, "other"), path, exit_code=1)
        assert "raise the build number" in result.stderr
    assert list(map(store.read_snapshot, keys)) == snapshots
    assert store.read("linux-64/other-1.0-0.conda") is None


@pytest.mark.parametrize("corruption", ["replaced", "truncated", "extended"])
def test_corrupt_package_is_not_installed_and_can_be_repaired(
    installer, target_location, tmp_path, corruption
):
    copy_channel(target_location, create_private_channel(tmp_path / "private"))
    path = create_package(tmp_path / "source", "tool", data=b"good")
    run_publish(target_location, path)
    installer(target_location)
    snapshot = create_directory_snapshot(tmp_path / "env")
    corrupt_data = {
        "replaced": create_package(tmp_path / "other", "tool", data=b"evil").read_bytes(),
        "truncated": path.read_bytes()[:100],
        "extended": path.read_bytes() + b"x",
    }[corruption]
    store, key = open_channel_store(target_location), f"linux-64/{path.name}"
    assert store.put(key, corrupt_data, store.read_snapshot(key).etag)
    assert "is corrupt" in installer(target_location, "--omp=intel", "tool", exit_code=4).stderr
    assert create_directory_snapshot(tmp_path / "env") == snapshot
    assert get_actions(run_publish(target_location, path, "--json")) == {path.name: "repair"}
    installer(target_location, "tool")
    record = read_installed_records(tmp_path / "env")["tool"]
    assert record["sha256"] == compute_sha256(path.read_bytes())


def test_promotion_preserves_content_and_patches(staging, target_location, nginx, tmp_path):
    with edit_repodata(staging) as repodata:
        repodata["packages.conda"]["a-1.0-0.conda"]["depends"] = ["zlib <2"]
    (nginx.root / tmp_path.name).symlink_to(staging)
    url = get_authenticated_url(nginx, tmp_path.name)
    result = run_toolkit("publish", url, "--to", target_location, "--json")
    assert SECRET not in result.stdout + result.stderr
    store = open_channel_store(target_location)
    keys = {"linux-64/a-1.0-0.conda", "noarch/b-1.0-0.conda", "simple/a/a-1.0-py3-none-any.whl"}
    assert list_indexed_keys(store) == keys
    assert all(store.read(key) == (staging / key).read_bytes() for key in keys)
    assert b"zlib <2" in store.read(REPODATA_KEY)
    assert "Nothing new" in run_toolkit("publish", url, "--to", target_location).stdout
    run_toolkit("publish", store.url, "--to", "third")
    assert list_indexed_keys(open_channel_store("third")) == keys


def test_signatures_are_added_later_and_never_replaced(signed_staging, target_location):
    (signed_staging / STAGED_SIGNATURES[0]).unlink()
    run_publish(target_location, signed_staging)
    for key in STAGED_SIGNATURES:
        (signed_staging / key).write_text("signed later")
    files = run_publish(target_location, signed_staging, "--json").json["files"]
    actions = {file["key"]: file["action"] for file in files}
    assert [actions[key] for key in STAGED_SIGNATURES] == ["upload", "kept"]
    contents = list(map(open_channel_store(target_location).read, STAGED_SIGNATURES))
    assert contents == [b"signed later", STAGED_SIGNATURES[1].encode()]


def test_yank_includes_siblings_and_wheels_and_unyank_restores_them(release_files, target_location):
    def run_yank(*args):
        return run_toolkit("channel", "yank", target_location, GOMP_BUILD_1_SPEC, *args)

    publish_unverified(target_location, release_files)
    store = open_channel_store(target_location)
    store.update(REPODATA_KEY, lambda data: data.replace(b'"MIT"', b'"patched manually"'))
    original_keys, original_page = list_indexed_keys(store), store.read("simple/kit/index.html")
    original_repodata = json.loads(store.read(REPODATA_KEY))
    assert "Dry run" in run_yank("--dry-run").stdout
    assert not list_yanked_keys(target_location)

    assert "yanked for every variant" in run_yank().stdout
    assert list_yanked_keys(target_location) == GOMP_BUILD_1_FILES
    assert list_indexed_keys(store) == original_keys - GOMP_BUILD_1_PACKAGES
    assert all(map(store.compute_sha256, GOMP_BUILD_1_PACKAGES))
    assert "h0_1.conda  yanked\n" in run_toolkit("channel", "list", target_location).stdout
    assert run_yank("--json").json["changed"] == []
    publish_unverified(target_location, release_files)
    assert list_yanked_keys(target_location) == GOMP_BUILD_1_FILES

    assert set(api.channel_unyank(target_location, "libonednn").changed) == GOMP_BUILD_1_FILES
    assert json.loads(store.read(REPODATA_KEY)) == original_repodata
    assert store.read("simple/kit/index.html") == original_page


def test_wheels_of_yanked_build_are_published_as_yanked(target_location, tmp_path):
    store = open_channel_store(target_location)
    publish_paths(target_location, *create_onednn_build(tmp_path / "built", "gomp_noblas", 0))
    api.channel_yank(target_location, "onednn")
    result = run_publish(target_location, create_kit_wheels(tmp_path / "kit"))
    assert "listed as yanked" in result.stdout
    assert not list_available_wheels(store)
    app_path = create_wheel(tmp_path / "new", "app", fields=["Requires-Dist: kit>=3"])
    assert "requires kit>=3" in run_publish(target_location, app_path, exit_code=1).stderr
    for project in "kit", "kit-gomp-noblas":
        result = run_toolkit("channel", "unyank", target_location, project, exit_code=1)
        assert "bundles a build of" in result.stderr
    api.channel_unyank(target_location, "onednn")
    assert len(list_available_wheels(store)) == 2


def test_list_reads_web_server(release_files, nginx):
    publish_unverified(nginx.root / "listed", release_files)
    api.channel_yank(nginx.root / "listed", GOMP_BUILD_1_SPEC)
    url = get_authenticated_url(nginx, "listed")
    assert list_yanked_keys(url) == GOMP_BUILD_1_FILES
    assert "12 packages and 8 wheels; 5 yanked" in run_toolkit("channel", "list", url).stdout
