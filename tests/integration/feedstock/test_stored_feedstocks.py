"""A feedstock that a released commit created is recognized, and is updated completely."""

import pytest
from helpers.commands import spawn_toolkit
from helpers.feedstocks import read_files, run_git, run_quick_init
from helpers.released_versions import extract_release

pytestmark = pytest.mark.usefixtures("smithy_stub", "no_output_comparison")


@pytest.mark.parametrize(
    ("commit", "profile", "flags"),
    [
        ("714e3c6", "full", []),
        ("d1b41c2", "full", ["--profile=full"]),
        ("d1b41c2", "conda-forge", ["--fast-build"]),
    ],
)
def test_init_preserves_profile_and_leaves_no_stale_file(commit, profile, flags, tmp_path):
    root, pinning_path = tmp_path / "stored", tmp_path / "pinning.yaml"
    pinning_path.touch()
    args = "feedstock", "init", root, "--platform=linux-64", "--maintainer=a", "--no-lint", *flags
    spawn_toolkit(*args, "--pinning", pinning_path, env=extract_release(commit, tmp_path / commit))

    result = run_quick_init(root, "--json").json

    assert (result["profile"], result["build_number"]) == (profile, "1")
    assert not run_git(root, "status", "--porcelain", "--ignored")
    new_flags = "--maintainer=a", f"--profile={profile}", "--build-number=1", *flags
    run_quick_init(tmp_path / "new", *new_flags)
    assert read_files(root / "recipe") == read_files(tmp_path / "new/recipe")
