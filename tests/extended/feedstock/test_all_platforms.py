"""The full profile's feedstock for all six platforms, with the real conda-smithy."""

import functools
import json

import pytest
from helpers import feedstock_scenarios as scenarios
from helpers.commands import run_command
from helpers.feedstocks import (
    OLD_SHA256,
    RECIPE_FILES,
    capture_state,
    load_yaml,
    read_ci_jobs,
    render_packages,
    run_git,
    run_lint,
    run_rerender,
)

from toolkit.conda import environments, tools
from toolkit.feedstock.repository.layout import open_feedstock

parametrize_format = pytest.mark.parametrize("recipe_format", RECIPE_FILES)
# The version bot finds a recipe.yaml's next archive with this function, and replaces its hash.
BOT_SCRIPT = """
import json, pathlib
from rattler_build_conda_compat.loader import load_yaml
from rattler_build_conda_compat.recipe_sources import render_all_sources
variants = [load_yaml(path.read_text()) for path in pathlib.Path(".ci_support").glob("*.yaml")]
recipe = load_yaml(pathlib.Path("recipe/recipe.yaml").read_text())
sources = render_all_sources(recipe, variants, override_version="3.10")
print(json.dumps([[source.url, source.sha256] for source in sources]))
"""


@pytest.fixture(scope="module")
def get_feedstock(tmp_path_factory):
    """Returns the root of a format's feedstock, and the result of its `init`."""
    return functools.cache(
        lambda recipe_format: scenarios.init_full_profile(
            tmp_path_factory.mktemp(recipe_format), recipe_format
        )
    )


def render_with_rattler_build(context, recipe_path, platform, *flags, cwd):
    executable = tools.ensure_executable(context, "rattler-build")
    args = "build", "--render-only", "--recipe", recipe_path, "--target-platform", platform
    env = {"RATTLER_CACHE_DIR": environments.get_rattler_cache_directory()}
    return run_command(executable, *args, *flags, cwd=cwd, env=env).json


def test_each_job_renders_one_variant(context, get_feedstock, tmp_path):
    root, _ = get_feedstock("rattler")
    for platform, job_paths in read_ci_jobs(root).items():
        for variant, job_path in job_paths.items():
            outputs = render_with_rattler_build(
                context, root / "recipe", platform, "-m", job_path, cwd=tmp_path
            )
            build_strings = [output["recipe"]["build"]["string"] for output in outputs]
            assert [text.rsplit("_", 2)[0] for text in build_strings] == [variant] * 3


def test_linux_64_jobs_solve(context, get_feedstock, tmp_path):
    """rattler-build does not solve a staging output, so its requirements go into a new recipe."""
    root, _ = get_feedstock("rattler")
    outputs = [
        {
            "package": {"name": f"variant-{index}", "version": "1"},
            "requirements": {"build": package.build, "host": [*package.host, *package.run]},
        }
        for index, package in enumerate(render_packages(root))
        if (package.platform, package.name) == ("linux-64", "libonednn")
    ]
    recipe = {"recipe": {"name": "all", "version": "1"}, "outputs": outputs}
    (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
    flags = "--with-solve", "-m", read_ci_jobs(root)["linux-64"]["gomp_noblas"]
    (tmp_path / "output").mkdir()  # the solver reads it as a channel
    solved_outputs = render_with_rattler_build(
        context, tmp_path / "recipe.yaml", "linux-64", *flags, cwd=tmp_path
    )
    assert len(solved_outputs) == len(scenarios.FULL_PROFILE_JOBS["linux-64"])
    for output in solved_outputs:
        records = output["finalized_dependencies"]["build"]["resolved"]
        assert "gxx_linux-64" in {record["name"] for record in records}


def test_version_bot_finds_next_archive(context, get_feedstock):
    python = tools.ensure_pinning_file(context).with_name("bin") / "python"
    ((url, sha256),) = run_command(python, "-c", BOT_SCRIPT, cwd=get_feedstock("rattler")[0]).json
    assert url.endswith("/archive/v3.10.tar.gz")
    assert sha256 == OLD_SHA256


@parametrize_format
def test_init_commits_every_job(recipe_format, get_feedstock):
    root, result = get_feedstock(recipe_format)
    jobs = read_ci_jobs(root)
    assert {platform: set(jobs[platform]) for platform in jobs} == scenarios.FULL_PROFILE_JOBS
    # A key that is missing from a job would come from the recipe's variant file, unzipped.
    zipped_keys = set(load_yaml(open_feedstock(root).variant_files[0])["zip_keys"][0])
    for job_paths in jobs.values():
        assert all(zipped_keys <= load_yaml(path).keys() for path in job_paths.values())
    assert not run_git(root, "status", "--porcelain", "--ignored")
    assert "100755" in run_git(root, "ls-files", "--stage", ".scripts/build_steps.sh")
    scenarios.assert_intel_variants_are_excluded(result)


@parametrize_format
def test_rerender_is_idempotent_and_lint_reports_nothing(recipe_format, get_feedstock):
    root, _ = get_feedstock(recipe_format)
    old_state = capture_state(root)
    assert run_rerender(root, "--json").json["changes"] == {}
    assert run_lint(root, "--json").json["findings"] == []
    assert capture_state(root) == old_state


def test_meta_yaml_has_runtime_pins_and_consumer_tests(get_feedstock):
    scenarios.assert_outputs_have_runtime_pins_and_tests(get_feedstock("conda")[0])


def test_gen_recipe_generates_same_meta_yaml_as_init(get_feedstock, tmp_path):
    scenarios.assert_gen_recipe_matches_feedstock(get_feedstock("conda")[0], "conda", tmp_path)
