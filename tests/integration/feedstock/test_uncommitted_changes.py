"""No command overwrites a user's uncommitted changes."""

import shutil

import pytest
from helpers.commands import run_toolkit
from helpers.feedstocks import (
    NEW_SHA256,
    RENDERED_FILE,
    capture_state,
    commit_all,
    create_unrendered_feedstock,
    read_files,
    run_git,
)

pytestmark = pytest.mark.usefixtures("smithy_stub", "no_output_comparison", "linux_64_only")
FLAGS_BY_COMMAND = {
    "init": ("--no-lint", "--platform=linux-64"),
    "bump": ("--no-lint", "--onednn=3.13.4"),
    "rerender": (),
}
JOB_FILE = ".ci_support/linux_64_custom.yaml"
USER_TEXT = "user data"


def run_feedstock(command, root, *flags, **options):
    return run_toolkit("feedstock", command, root, *FLAGS_BY_COMMAND[command], *flags, **options)


@pytest.fixture
def root(tmp_path):
    root = create_unrendered_feedstock(tmp_path / "feedstock")
    (root / RENDERED_FILE).write_text("old\n")
    (root / ".ci_support").mkdir()
    commit_all(root)
    return root


@pytest.mark.parametrize("command", FLAGS_BY_COMMAND)
def test_modified_and_untracked_files_are_preserved(command, root):
    for name in RENDERED_FILE, JOB_FILE:
        (root / name).write_text(USER_TEXT)
    old_state = capture_state(root)
    stderr = run_feedstock(command, root, exit_code=2).stderr
    assert f"changes in {JOB_FILE}, {RENDERED_FILE}." in stderr
    assert "the command would fail" in run_feedstock(command, root, "--dry-run").stderr
    assert capture_state(root) == old_state


@pytest.mark.parametrize("status", ["staged", "ignored", "assume-unchanged", "symlink", "no git"])
def test_file_is_preserved_whatever_its_git_status(status, root):
    (root / RENDERED_FILE).write_text(USER_TEXT)
    if status == "staged":
        run_git(root, "add", RENDERED_FILE)
    elif status == "ignored":
        run_git(root, "rm", "-q", "--cached", RENDERED_FILE)
        run_git(root, "commit", "-qm", "Untrack the file")
        (root / ".gitignore").write_text("*\n")
    elif status == "assume-unchanged":
        run_git(root, "update-index", "--assume-unchanged", RENDERED_FILE)
    elif status == "symlink":
        (root / RENDERED_FILE).rename(root / "notes")
        (root / RENDERED_FILE).symlink_to("notes")
        run_git(root, "commit", "-qam", "Add a symlink")
    else:
        shutil.rmtree(root / ".git")
    old_files = read_files(root)
    assert RENDERED_FILE in run_feedstock("rerender", root, exit_code=2).stderr
    assert read_files(root) == old_files


def test_commit_preserves_content_that_is_only_in_index(root):
    (root / RENDERED_FILE).write_text(USER_TEXT)
    run_git(root, "add", RENDERED_FILE)
    (root / RENDERED_FILE).write_text("old\n")
    run_feedstock("rerender", root, "--commit", exit_code=2)
    assert run_git(root, "show", f":{RENDERED_FILE}") == USER_TEXT


@pytest.mark.parametrize("repository", ["root", "parent", "none"])
def test_edit_rerender_and_bump_need_no_intermediate_commit(repository, root, tmp_path):
    if repository != "root":
        shutil.rmtree(root / ".git")
    if repository == "parent":
        commit_all(tmp_path)
    elif repository == "none":
        (root / RENDERED_FILE).unlink()
    recipe_path = root / "recipe" / "meta.yaml"
    recipe_path.write_text(recipe_path.read_text() + "# user edit\n")
    for index, command in enumerate(["rerender", "rerender", "bump"]):
        run_feedstock(command, root, env={"RENDERED_TEXT": index})
        assert (root / RENDERED_FILE).read_text() == f"{index}\n"
    assert NEW_SHA256 in recipe_path.read_text()
    # The recipe that bump wrote still contains the user's uncommitted line.
    run_feedstock("init", root, exit_code=2)
    assert recipe_path.read_text().endswith("# user edit\n")
    (root / RENDERED_FILE).write_text(USER_TEXT)
    run_feedstock("rerender", root, exit_code=2)


def test_commit_includes_changes_of_earlier_run(root):
    run_feedstock("bump", root)
    assert "Committed as" in run_feedstock("bump", root, "--commit").stdout
    assert not run_git(root, "status", "--porcelain")
    assert "Nothing to change" in run_feedstock("bump", root, "--commit").stdout
