"""A recipe's build script turns the output of `git format-patch` into the committed tree."""

import pytest
from helpers.commands import run_command
from helpers.git_patches import (
    ALL_COMMITS,
    SCENARIOS,
    create_source,
    format_patch,
    read_tree,
    run_git,
)

from toolkit import api
from toolkit.consumers.post_build import create_compiler_env


@pytest.mark.parametrize(
    ("commits", "flags"),
    [
        *(pytest.param(commits, [], id=name) for name, commits in SCENARIOS.items()),
        *(
            pytest.param(ALL_COMMITS, [flag], id=flag)
            for flag in ("--no-prefix", "--unified=0", "--cover-letter")
        ),
        pytest.param(SCENARIOS["series"], ["--no-stat"], id="--no-stat"),
    ],
)
def test_build_script_reproduces_committed_tree(context, tmp_path, commits, flags):
    source = create_source(tmp_path / "source")
    patch, expected = format_patch(source, commits, *flags)
    (recipe,) = api.generate(
        source=source, patch=[patch], format="rattler", output=tmp_path
    ).recipes
    assert (recipe / "patches/fix.patch").read_bytes() == patch.read_bytes()
    assert "fix.patch" not in (recipe / "recipe.yaml").read_text()
    run_git(tmp_path, "init")  # a builder's work directory can be inside the user's repository
    (command,) = (
        line for line in (recipe / "build.sh").read_text().splitlines() if "git-apply" in line
    )
    env = create_compiler_env(context) | {"RECIPE_DIR": recipe}
    run_command("bash", "-c", command, cwd=source, env=env)
    assert read_tree(source) == expected
