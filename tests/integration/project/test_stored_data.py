"""What users stored with a released commit still opens.

Each release's code creates the data, from a stub of oneDNN.
"""

import json
import shutil
import sys
from pathlib import Path

import pytest
from helpers.commands import run_command, run_toolkit
from helpers.interface_snapshot import SNAPSHOT_COMMIT, assert_scenarios_match_snapshot
from helpers.released_versions import (
    FORMAT_BY_COMMIT,
    build_recipe,
    create_stored_data,
    extract_release,
)


@pytest.fixture(scope="module")
def original_data(tmp_path_factory):
    return {
        commit: create_stored_data(
            tmp_path_factory.mktemp("stored"),
            extract_release(commit, tmp_path_factory.mktemp("release")),
        )
        for commit in FORMAT_BY_COMMIT
    }


@pytest.fixture(params=FORMAT_BY_COMMIT)
def commit(request):
    return request.param


@pytest.fixture
def stored_data(commit, original_data, tmp_path, monkeypatch):
    """A copy of the data, which is also the working directory."""
    directory, ignore = tmp_path / "stored", shutil.ignore_patterns("built")
    shutil.copytree(original_data[commit], directory, symlinks=True, ignore=ignore)
    monkeypatch.chdir(directory)
    return directory


def test_gen_recipe_reads_stored_settings_and_updates_recipes(stored_data):
    assert run_toolkit("gen-recipe", "--check", "--json", exit_code=1).json["stale"]
    (spec,) = run_toolkit("gen-recipe", "--json").json["specs"]
    assert (spec["variant"], spec["build_number"]) == ("gomp_noblas", 3)
    run_toolkit("gen-recipe", "--check")


def test_commands_read_stored_channel_and_wheels(commit, stored_data):
    reports = run_toolkit("verify", "site", "--no-consumers", "--json").json["reports"]
    assert len(reports) == 6
    specs = [report["spec"] for report in reports]
    identities = {(spec["format"], spec["version"], spec["build_number"]) for spec in specs}
    assert identities == {(FORMAT_BY_COMMIT[commit], "3.7.2", 3)}
    assert "Nothing new" in run_toolkit("publish", "site", "--no-consumers").stdout
    result = run_toolkit("wheel", "site", "--no-consumers", "-o", "new-wheels", "--json").json
    stored_names = {path.name for path in (stored_data / "wheels").iterdir()}
    assert {Path(path).name for path in result["wheels"]} == stored_names
    if FORMAT_BY_COMMIT[commit] == 0:
        package_path = next(stored_data.glob("site/linux-64/libonednn-*"))
        message = run_toolkit("build", "--like", package_path, exit_code=2).stderr
        assert "records no source" in message
    pip_args = "--no-index", "--find-links", "wheels", "--target", "target", "onednn-kit[gomp]"
    run_command(sys.executable, "-m", "pip", "install", "-q", *pip_args)
    assert run_toolkit("doctor", "target", "--json").json["onednn"][0]["version"] == "3.7.2"


def test_new_build_extends_stored_channel_and_upgrades_environment(stored_data):
    repodata_path = stored_data / "site/linux-64/repodata.json"
    pins_path = stored_data / "env/conda-meta/pinned"
    old_entries = json.loads(repodata_path.read_text())["packages.conda"]
    old_pins = pins_path.read_text()
    install_args = "install", "--channel=./site", "--prefix=env", "--no-proof", "--json"
    assert run_toolkit(*install_args).json["added"] == []

    run_toolkit("gen-recipe", "--build-number=1000")
    build_recipe(stored_data)
    run_toolkit("verify", "built/linux-64", "--no-consumers", "--against", "site")
    run_toolkit("publish", "built", "--no-consumers")
    assert old_entries.items() < json.loads(repodata_path.read_text())["packages.conda"].items()
    added_names = run_toolkit(*install_args).json["added"]
    assert [name.rpartition("_")[2] for name in added_names] == ["1000.conda"] * 2
    assert pins_path.read_text() == f"{old_pins}pytorch-cpu >=2.7\nlibtorch >=2.7\n"
    run_toolkit("doctor", "env")


@pytest.mark.parametrize("commit", [SNAPSHOT_COMMIT])
def test_released_json_keys_and_exit_codes_are_preserved(stored_data):
    assert_scenarios_match_snapshot("integration", stored_data)
