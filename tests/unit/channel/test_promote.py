"""Publishing from another channel, whose index applies however its files are referred to."""

import pytest
from helpers.channel_indexers import list_available_wheels
from helpers.commands import run_toolkit
from helpers.hosted_services import MOCK_SERVICES
from helpers.http_servers import SECRET, serve_responses
from helpers.publishing import (
    STAGED_PACKAGE,
    STAGED_PATCH,
    STAGED_SIGNATURES,
    STAGED_WHEEL,
    edit_repodata,
    publish_paths,
    read_repodata,
    run_publish,
)
from helpers.sample_channels import (
    create_package,
    create_wheel,
    list_indexed_keys,
    open_channel_store,
)
from helpers.stub_onednn_packages import create_onednn_build

from toolkit import api
from toolkit.channel.build_output import add_to_output_directory


@pytest.fixture
def signed_staging_url(signed_staging):
    def serve_file(request):
        path = signed_staging / request.path.lstrip("/")
        return (200, {}, path.read_bytes()) if path.is_file() else (404, {}, b"")

    with serve_responses(serve_file) as url:
        yield url


def promote_to_live(source, exit_code=0):
    return run_toolkit("publish", source, "--to", "live", exit_code=exit_code)


def read_files(root):
    paths = (path for path in root.rglob("*") if path.is_file())
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}


def test_yanked_files_are_not_promoted(staging):
    assert "skipping yanked files" in promote_to_live(staging).stderr
    assert not [key for key in list_indexed_keys(open_channel_store("live")) if "2.0" in key]


@pytest.mark.parametrize("file_type", ["package", "wheel"])
def test_file_that_differs_from_index_fails_promotion(staging, tmp_path, file_type):
    if file_type == "package":
        create_package(staging, "a", data=b"x")
    else:
        create_wheel(staging / "simple/a", "a", data="x")
    assert "is corrupt" in promote_to_live(staging.as_uri(), exit_code=4).stderr
    assert not (tmp_path / "live").exists()


@pytest.mark.parametrize(
    ("modify_entries", "expected_message"),
    [
        (lambda entries: entries.update({"../../a-1-0.conda": {"size": 1}}), "not a valid file"),
        (lambda entries: entries["a-1.0-0.conda"].update(sha256=None, md5=None), "has no hash"),
        (lambda entries: entries["a-1.0-0.conda"].clear(), "has no hash"),
    ],
)
def test_invalid_index_entry_is_rejected(staging, modify_entries, expected_message):
    with edit_repodata(staging) as repodata:
        modify_entries(repodata["packages.conda"])
    assert expected_message in promote_to_live(staging.as_uri(), exit_code=2).stderr


def test_non_numeric_size_is_ignored(staging, tmp_path):
    with edit_repodata(staging) as repodata:
        repodata["packages.conda"]["a-1.0-0.conda"]["size"] = "large"
    promote_to_live(staging.as_uri())
    assert (tmp_path / "live/linux-64/a-1.0-0.conda").exists()


def test_every_source_format_gives_same_channel(signed_staging, signed_staging_url, tmp_path):
    paths = [*signed_staging.rglob("*.conda"), *signed_staging.rglob("*.whl")]
    (tmp_path / "alias").symlink_to(signed_staging)
    (tmp_path / "links").mkdir()
    for path in paths:
        (tmp_path / "links" / path.name).symlink_to(path)
    publish_paths("expected", signed_staging_url)
    expected_files = read_files(tmp_path / "expected")
    assert list_indexed_keys(open_channel_store("expected")) == {STAGED_PACKAGE, STAGED_WHEEL}
    (entry,) = read_repodata(tmp_path / "expected")["packages.conda"].values()
    assert entry == entry | STAGED_PATCH
    assert "constrains" not in entry
    assert [expected_files[key].decode() for key in STAGED_SIGNATURES] == list(STAGED_SIGNATURES)
    assert not [key for key in expected_files if "2.0" in key]
    source_lists = [
        ["staging"],
        [signed_staging.as_uri()],
        ["alias"],
        ["staging/noarch/.."],
        ["staging/linux-64", "staging/simple"],
        paths,
        ["links"],
    ]
    for index, sources in enumerate(source_lists):
        publish_paths(f"live-{index}", *sources)
        assert read_files(tmp_path / f"live-{index}") == expected_files, sources


@pytest.mark.parametrize("defect", ["corrupt", "missing", "unindexed"])
def test_directory_is_validated_like_its_url(signed_staging, signed_staging_url, defect):
    if defect == "missing":
        (signed_staging / STAGED_PACKAGE).unlink()
    else:
        create_package(signed_staging, "a" if defect == "corrupt" else "extra", data=b"other")
    is_valid = defect == "unindexed"
    expected_keys = {STAGED_PACKAGE, STAGED_WHEEL} if is_valid else set()
    for index, source in enumerate([signed_staging_url, signed_staging]):
        result = run_publish(f"live-{index}", source, exit_code=0 if is_valid else 4)
        assert list_indexed_keys(open_channel_store(f"live-{index}")) == expected_keys
    assert ("extra-1.0-0.conda" if is_valid else "a-1.0-0.conda") in result.stderr


def test_build_output_is_promoted_with_manual_changes(context, tmp_path):
    paths = [create_package(tmp_path / "built", name) for name in "ab"]
    add_to_output_directory(context, tmp_path / "output", {path.name: path for path in paths})
    (tmp_path / "output/linux-64/b-1.0-0.conda").unlink()
    create_package(tmp_path / "output", "c")
    publish_paths("live", "output")
    expected_keys = {"linux-64/a-1.0-0.conda", "linux-64/c-1.0-0.conda"}
    assert list_indexed_keys(open_channel_store("live")) == expected_keys


def test_yanked_file_as_only_source_is_rejected(signed_staging):
    result = promote_to_live(signed_staging / "linux-64/a-2.0-0.conda", exit_code=2)
    assert "skipping yanked files: a-2.0-0.conda" in result.stderr


def test_wheels_of_build_that_source_has_yanked_are_skipped(signed_staging, tmp_path):
    publish_paths("staging", *create_onednn_build(tmp_path, "gomp_noblas", 0))
    api.channel_yank("staging", "onednn")
    for project in "kit", "kit-gomp-noblas", "kit-devel":
        create_wheel(tmp_path / "wheels", project, "3.7.2")
    publish_paths("live", "staging", "wheels")
    assert list_available_wheels(open_channel_store("live")) == {STAGED_WHEEL.rpartition("/")[2]}


def test_promotion_to_hosted_service_reports_omissions(signed_staging, monkeypatch):
    service = MOCK_SERVICES["prefix"]()
    monkeypatch.setenv("PREFIX_API_KEY", SECRET)
    with serve_responses(service) as url:
        stderr = run_publish(f"prefix+{url}/{service.target_path}", signed_staging).stderr
    assert list(service.files) == ["a-1.0-0.conda"]
    assert "accepts no signature files: a-1.0-0.conda.sigstore.json" in stderr
    assert "a-1.0-0.conda will be unpatched" in stderr
    assert f"skipping the wheels of {signed_staging.as_uri()}: the target accepts none" in stderr
