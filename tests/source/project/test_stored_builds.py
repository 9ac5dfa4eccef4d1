"""Feedstocks and real packages that a released commit created."""

import pytest
from helpers.build_comparison import compute_package_hashes
from helpers.built_packages import find_package
from helpers.commands import run_toolkit, spawn_toolkit
from helpers.released_versions import FORMAT_BY_COMMIT, extract_release

from toolkit.conda import tools
from toolkit.core.cache import get_cache_directory


@pytest.mark.parametrize("commit", FORMAT_BY_COMMIT)
def test_feedstock_commands_update_stored_feedstock(context, commit, tmp_path, monkeypatch):
    release_env = extract_release(commit, tmp_path / "release", ["conda-smithy"])
    monkeypatch.chdir(tmp_path)
    flags = ["--platform=linux-64", "--maintainer=octocat", "--no-lint"]
    flags += ["--pinning", tools.ensure_pinning_file(context)]
    spawn_toolkit("feedstock", "init", "stored", *flags, env=release_env)
    run_toolkit("feedstock", "lint", "stored")
    run_toolkit("feedstock", "bump", "stored", "--onednn=3.13.4", "--commit", "--no-lint")
    result = run_toolkit("feedstock", "init", "stored", "--platform=linux-64", "--json").json
    assert (result["version"], result["maintainers"]) == ("3.13.4", "octocat")
    if FORMAT_BY_COMMIT[commit] == 0:
        assert result["changes"]["recipe/spec.json"] == "added"


def test_like_repeats_released_package_with_stored_recipe(tmp_path):
    release_env = extract_release("d1b41c2", tmp_path / "release", ["rattler-build", "ccache"])
    release_cache = release_env["TOOLKIT_CACHE_DIR"]
    release_cache.mkdir()
    for category in "rattler", "downloads", "ccache":
        (release_cache / category).symlink_to(get_cache_directory(category))
    spawn_toolkit("build", "--prebuilt", "-o", tmp_path / "old", env=release_env)
    original = find_package(tmp_path / "old", "onednn", "gomp_noblas")

    result = run_toolkit("build", "--like", original, "-o", tmp_path / "new", "--json")

    assert "runs the recipe in that package" in result.stderr
    assert (result.json["like"]["same_bytes"], len(result.json["like"]["compared"])) == (True, 3)
    assert compute_package_hashes(tmp_path / "new") == compute_package_hashes(tmp_path / "old")
