"""`init` and `bump` preserve the release, and commit no local path and no secret."""

import re
import shutil

import pytest
from helpers.feedstocks import (
    NEW_SHA256,
    capture_state,
    commit_all,
    create_release_archive,
    create_unrendered_feedstock,
    load_yaml,
    run_bump,
    run_git,
    run_quick_init,
)

from toolkit.model.build_spec import MAX_BUILD_NUMBER

pytestmark = pytest.mark.usefixtures("smithy_stub", "no_output_comparison", "linux_64_only")
MIRROR_URL = "https://mirror.invalid"
OTHER_SHA256_FLAG = f"--sha256={'a' * 64}"


def edit_recipe(root, pattern, replacement, file_name="recipe.yaml"):
    """Replace the first match of `pattern`, and commit."""
    recipe_path = root / "recipe" / file_name
    text, match_count = re.subn(pattern, replacement, recipe_path.read_text(), count=1)
    assert match_count
    recipe_path.write_text(text)
    commit_all(root)


def read_source(root):
    """Return the recipe's version, URL and sha256."""
    recipe = load_yaml(root / "recipe" / "recipe.yaml")
    return recipe["context"]["version"], recipe["source"]["url"], recipe["source"]["sha256"]


@pytest.fixture
def root(conda_forge_recipe, tmp_path):
    """conda-forge's feedstock, at 3.13.4."""
    root = tmp_path / "feedstock"
    shutil.copytree(conda_forge_recipe, root / "recipe")
    (root / "conda-forge.yml").write_text("conda_build_tool: rattler-build\n")
    commit_all(root)
    return root


def test_jinja_filter_in_url_is_evaluated(root):
    edit_recipe(root, r"\{\{ name \}\}", "{{ name | lower }}")
    run_quick_init(root)
    version, url, sha256 = read_source(root)
    assert (version, sha256) == ("3.13.4", NEW_SHA256)
    assert url.endswith("/archive/v${{ version }}.tar.gz")


def test_set_expressions_in_meta_yaml_are_evaluated(tmp_path):
    root = create_unrendered_feedstock(tmp_path / "feedstock")
    edit_recipe(root, r"\{% set build", '{% set parts = version.split(".") %}\n\\g<0>', "meta.yaml")
    url_line = f"url: {MIRROR_URL}/{{{{ parts[:2] | join('_') }}}}.tgz"
    edit_recipe(root, "url: .*", url_line, "meta.yaml")
    run_quick_init(root, "--format=rattler")
    assert read_source(root)[1] == f"{MIRROR_URL}/3_7.tgz"


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [(r"\{\{ name \}\}", "{{ env.get('NAME') }}"), ("sha256:", "md5:"), ("3.13.4", "3.14rc1")],
)
def test_undeterminable_release_is_rejected(pattern, replacement, root):
    edit_recipe(root, pattern, replacement)
    old_state = capture_state(root)
    assert "cannot determine the release" in run_quick_init(root, exit_code=2).stderr
    assert capture_state(root) == old_state


def test_downgrade_requires_allow_older(root, tmp_path):
    (tmp_path / "toolkit.toml").write_text('onednn = "3.7.2"\n')
    assert "--allow-older" in run_quick_init(root, cwd=tmp_path, exit_code=2).stderr
    assert "--allow-older" in run_quick_init(root, "--onednn=3.7.2", exit_code=2).stderr
    assert "--allow-older" in run_quick_init(root, f"--sha256={NEW_SHA256}", exit_code=2).stderr
    run_quick_init(root, "--onednn=3.7.2", "--allow-older")
    assert read_source(root)[0] == "3.7.2"


def test_local_archive_is_treated_as_copy_of_public_url(root, tmp_path):
    modified_archive, _ = create_release_archive(tmp_path, "3.13.4")
    assert (
        "not upstream's" in run_quick_init(root, "--source", modified_archive, exit_code=2).stderr
    )
    edit_recipe(root, "https://github.com", MIRROR_URL)
    archive_path, sha256 = create_release_archive(tmp_path, "3.98")
    run_quick_init(root, "--source", archive_path)
    expected_url = f"{MIRROR_URL}/oneapi-src/oneDNN/archive/v3.98.tar.gz"
    assert read_source(root) == ("3.98", expected_url, sha256)
    run_bump(root, "--no-lint", "--source", create_release_archive(tmp_path, "3.99")[0], "--commit")
    run_quick_init(tmp_path / "new", "--source", archive_path, "--maintainer=a")
    for feedstock in root, tmp_path / "new":
        assert read_source(feedstock)[1].startswith("https://github.com/")
        assert str(tmp_path) not in run_git(feedstock, "log", "-p")


def test_credentials_in_old_url_are_not_printed_or_preserved(root):
    edit_recipe(root, "https://github.com", "https://me:hunter2@mirror.invalid/conda/t/hunter3")
    bump_result = run_bump(root, "--no-lint", "--onednn=3.7.2", "--allow-older", "--dry-run")
    for result in bump_result, run_quick_init(root):
        assert "mirror.invalid" in result.stdout
        assert "hunter" not in result.stdout + result.stderr
    assert read_source(root)[1] == f"{MIRROR_URL}/conda/oneapi-src/oneDNN/archive/v3.13.4.tar.gz"


def test_channel_in_config_file_does_not_make_feedstock_private(root, tmp_path):
    (tmp_path / "toolkit.toml").write_text(f'channel = "{MIRROR_URL}/team"\nto = "s3://bucket"\n')
    run_quick_init(root, cwd=tmp_path)
    assert "mirror.invalid" not in run_git(root, "log", "-p")


def test_build_number_above_limit_is_rejected(root):
    edit_recipe(root, "build: 0", f"build: {MAX_BUILD_NUMBER}")
    assert "the limit is" in run_quick_init(root, exit_code=2).stderr
    assert (
        "the limit is" in run_bump(root, "--onednn=3.13.4", OTHER_SHA256_FLAG, exit_code=2).stderr
    )


def test_rank_step_of_100_limits_build_number_to_99(tmp_path):
    root = create_unrendered_feedstock(tmp_path / "feedstock", "rattler")
    edit_recipe(root, r"\((\(20 - .* % 20) \* 2 \+ 1\) \* \d+", r"\1 * 100")
    edit_recipe(root, "build: 2", "build: 99")
    assert "limit is 99" in run_bump(root, "--onednn=3.7.2", OTHER_SHA256_FLAG, exit_code=2).stderr
