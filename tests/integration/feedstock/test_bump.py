import re
import shlex

import pytest
from helpers.feedstock_scenarios import assert_bump_changes_three_lines
from helpers.feedstocks import (
    NEW_SHA256,
    OLD_SHA256,
    RECIPE_FILES,
    RENDERED_FILE,
    capture_state,
    commit_all,
    create_release_archive,
    create_unrendered_feedstock,
    install_git_hook,
    run_bump,
    run_git,
    run_rerender,
)
from helpers.http_servers import serve_responses

pytestmark = pytest.mark.usefixtures("smithy_stub", "linux_64_only")
RECIPE_FILE = RECIPE_FILES["conda"]


@pytest.fixture
def root(tmp_path):
    return create_unrendered_feedstock(tmp_path / "feedstock")


@pytest.mark.parametrize("recipe_format", RECIPE_FILES)
def test_bump_changes_only_three_lines_of_edited_feedstock(recipe_format, tmp_path):
    assert_bump_changes_three_lines(tmp_path / "feedstock", recipe_format, "--no-lint")


def test_bump_to_same_version_preserves_build_number(root):
    old_state = capture_state(root)
    assert run_bump(root, "--onednn=3.7.2", "--commit", "--json").json["changes"] == {}
    assert capture_state(root) == old_state


def test_commit_includes_only_changed_files_and_pushes_nothing(root, tmp_path):
    run_git(tmp_path, "init", "-q", "--bare", "remote")
    run_git(root, "remote", "add", "origin", tmp_path / "remote")
    (root / "notes.txt").write_text("user data")
    run_git(root, "add", "notes.txt")
    run_bump(root, "--onednn=latest", "--commit")
    commit_lines = run_git(root, "show", "--format=%s", "--name-only").splitlines()
    assert commit_lines == ["Update to oneDNN 3.13.4", "", RENDERED_FILE, RECIPE_FILE]
    assert run_git(root, "status", "--porcelain") == "A  notes.txt\n"
    assert not run_git(tmp_path / "remote", "for-each-ref")


@pytest.mark.parametrize(
    ("env", "exit_code", "expected_message"),
    [
        ({"RERENDER_ERROR": "no such compiler"}, 3, "no such compiler"),
        ({"LINT_MESSAGE": "No such release.", "LINT_TRIGGER": NEW_SHA256}, 1, "No such release."),
        ({}, 3, "rejected by the hook"),
    ],
    ids=["rerender", "lint", "commit"],
)
def test_failed_step_leaves_feedstock_unchanged(root, env, exit_code, expected_message):
    install_git_hook(root / ".git", "pre-commit", "echo rejected by the hook >&2\nexit 1")
    old_state = capture_state(root)
    result = run_bump(root, "--onednn=3.13.4", "--commit", env=env, exit_code=exit_code)
    assert expected_message in result.stdout + result.stderr
    assert capture_state(root) == old_state


def test_existing_lint_error_is_only_a_warning(root):
    result = run_bump(root, "--onednn=3.13.4", "--json", env={"LINT_MESSAGE": "No home."}).json
    findings = [(finding["severity"], finding["message"]) for finding in result["findings"]]
    assert findings == [("warning", "pre-existing: No home.")]
    assert NEW_SHA256 in (root / RECIPE_FILE).read_text()


def test_dry_run_shows_diff_and_writes_nothing(root):
    old_state = capture_state(root)
    assert f"+  sha256: {NEW_SHA256}" in run_bump(root, "--onednn=3.13.4", "--dry-run").stdout
    assert capture_state(root) == old_state


def test_unknown_release_is_hashed_from_recipe_url(root, tmp_path):
    archive_path, sha256 = create_release_archive(tmp_path, "3.99")

    def handle_request(request):
        is_archive = request.path == f"/{archive_path.name}"
        return (200, {}, archive_path.read_bytes()) if is_archive else (404, {}, b"")

    recipe_path = root / RECIPE_FILE
    with serve_responses(handle_request) as server_url:
        url_line = f"url: {server_url}/v{{{{ version }}}}.tar.gz"
        recipe_path.write_text(re.sub("url: .*", url_line, recipe_path.read_text()))
        old_state = capture_state(root)
        run_bump(root, "--onednn=3.98", exit_code=4)
        assert capture_state(root) == old_state
        run_bump(root, "--onednn=3.99.0", "--no-lint")
    assert f"{url_line}\n  sha256: {sha256}\n" in recipe_path.read_text()


def test_local_archive_sets_hash_and_preserves_url(root, tmp_path):
    archive_path, sha256 = create_release_archive(tmp_path, "3.99.1")
    diff = run_bump(root, "--source", archive_path, "--no-lint", "--json").json["diff"]
    assert re.findall(r"^\+(?!\+)(.*)", diff, re.M) == [
        '{% set version = "3.99.1" %}',
        "{% set build = 0 %}",
        f"  sha256: {sha256}",
    ]


def test_invalid_input_is_reported_and_changes_nothing(root, tmp_path):
    recipe_path = root / RECIPE_FILE
    recipe_path.write_text(recipe_path.read_text() + "# user edit\n")
    old_state = capture_state(root)
    for args, expected_message in [
        ([], "--onednn VERSION"),
        (["--onednn=3.6"], "--allow-older"),
        (["--onednn=1.8"], "not supported"),
        (["--source", create_release_archive(tmp_path, "3.13.4")[0]], "not upstream's 3.13.4"),
        (["--onednn=3.13.4", "--commit"], "uncommitted changes in recipe/meta.yaml"),
        (["--onednn=3.13.4", "--pinning=nowhere"], "nowhere is not a file"),
    ]:
        assert expected_message in run_bump(root, *args, exit_code=2).stderr
    assert capture_state(root) == old_state
    assert "has no conda-forge.yml" in run_bump(tmp_path, "--onednn=3.13.4", exit_code=2).stderr
    recipe_path.write_bytes(recipe_path.read_text().encode("utf-16"))
    assert "not UTF-8" in run_bump(root, "--onednn=3.13.4", exit_code=2).stderr


def test_bump_to_another_series_prints_quoted_init_command(tmp_path):
    root = create_unrendered_feedstock(tmp_path / "my feedstock; $(id)")
    stderr = run_bump(root, "--onednn=2.6.3", "--allow-older", exit_code=2).stderr
    args = shlex.split(stderr.partition("regenerated:")[2])
    assert args == ["toolkit", "feedstock", "init", str(root), "--onednn", "2.6.3"]


def test_rerender_prevents_conda_smithy_from_calling_services(root, smithy_stub):
    (root / "README.md").write_text("https://ci.invalid/latest?definitionId=1234&branchName=main")
    (root / ".gitignore").write_text("*\n")
    commit_all(root)
    run_rerender(root)
    (call,) = smithy_stub.read_calls()
    assert "build_id: 1234" in call["config"]
    assert call["schema"].startswith("file://")
    assert {"--no-check-uptodate", "--exclusive-config-file"} <= set(call["args"])
    assert run_git(root, "status", "--porcelain") == f" A {RENDERED_FILE}\n"


def test_symlink_to_external_file_is_not_written_through(root, tmp_path):
    (tmp_path / "external").write_text("user data")
    (root / RENDERED_FILE).symlink_to(tmp_path / "external")
    stderr = run_bump(root, "--onednn=3.13.4", exit_code=2).stderr
    assert "symlink to a path outside the feedstock" in stderr
    assert (tmp_path / "external").read_text() == "user data"
    assert OLD_SHA256 in (root / RECIPE_FILE).read_text()
