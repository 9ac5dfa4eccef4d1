"""conda-smithy, conda-build and rattler-build accept and render the generated recipes."""

import json

import pytest
from helpers.commands import PROJECT_ROOT, run_command, run_toolkit
from helpers.recipes import get_conda_build_executable, render_with_rattler_build
from helpers.stub_sources import create_stub_archive, create_stub_source

from toolkit import api
from toolkit.conda import tools

SPECIAL_TEXT = 'O\'Brien "x": $(touch a) {{ 1 + 1 }} ${{ version }} {% if %} # [win] é'
CONDA_BUILD_SCRIPT = """
import json, sys, conda_build.api
print(json.dumps([
    [
        {"name": meta.dist(), "number": meta.build_number(), "recipe": meta.meta}
        for meta, _, _ in conda_build.api.render(path, finalize=False, bypass_env_check=True)
    ]
    for path in sys.argv[1:]
], default=str))
"""


def render_with_conda_build(recipes, cwd):
    """Return the name, build number and rendered recipe of each output of each recipe."""
    python = get_conda_build_executable("python")
    stdout = run_command(python, "-c", CONDA_BUILD_SCRIPT, *recipes, cwd=cwd).stdout
    return json.loads(stdout.splitlines()[-1])


def render_identities(recipes, recipe_format, cwd):
    """For each recipe, return each output's name or build string, and its index build number."""
    if recipe_format == "conda":
        rendered = render_with_conda_build(recipes, cwd)
        return [[(output["name"], output["number"]) for output in outputs] for outputs in rendered]
    sections = (
        [output["recipe"]["build"] for output in render_with_rattler_build(recipe, cwd)]
        for recipe in recipes
    )
    return [[(build["string"], build["number"]) for build in builds] for builds in sections]


def test_recipes_pass_conda_smithy_lint(context, tmp_path):
    run_toolkit("gen-recipe", "--omp=gnu", "-o", tmp_path)
    committed = [*PROJECT_ROOT.glob("recipes/conda/*"), *PROJECT_ROOT.glob("recipes/rattler/*")]
    recipes = [*tmp_path.glob("*/*"), *committed]
    smithy = tools.ensure_executable(context, "conda-smithy")
    env = tools.get_subprocess_env(context, smithy)
    stdout = run_command(smithy, "recipe-lint", *recipes, env=env).stdout
    assert "has some lint" not in stdout
    assert all(str(recipe) in stdout for recipe in recipes)


def test_user_text_is_not_interpreted_by_either_builder(tmp_path):
    source = create_stub_source(tmp_path / SPECIAL_TEXT)
    run_toolkit("gen-recipe", "--source", source, "--maintainer", SPECIAL_TEXT, cwd=tmp_path)
    outputs = render_with_rattler_build(tmp_path / "recipes/rattler/onednn-gomp-noblas", tmp_path)
    recipe = outputs[0]["recipe"]
    assert recipe["extra"]["recipe-maintainers"] == [SPECIAL_TEXT]
    assert recipe["staging_caches"][0]["source"][0]["path"] == str(source)

    (outputs,) = render_with_conda_build([tmp_path / "recipes/conda/onednn-gomp-noblas"], tmp_path)
    recipe = outputs[0]["recipe"]
    assert recipe["extra"]["recipe-maintainers"] == [SPECIAL_TEXT]
    assert recipe["source"]["path"] == str(source)
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize("recipe_format", ["rattler", "conda"])
def test_different_builds_share_no_file_name(tmp_path, recipe_format):
    for name in "one", "two":
        (tmp_path / name).mkdir()
        (tmp_path / name / "fix.patch").write_text(f"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+{name}\n")
    option_sets = [
        {},
        {"source": create_stub_archive(tmp_path / "archive")},
        {"source": create_stub_source(tmp_path / "directory")},
        {"source": create_stub_source(tmp_path / "edited", body="# edited")},
        {"patch": tmp_path / "one/fix.patch"},
        {"patch": tmp_path / "two/fix.patch"},
        {"cmake_arg": "-DONEDNN_VERBOSE=OFF"},
        {"no_fast_build": True},
        {"glibc": "2.28"},
    ]
    recipes = [
        api.generate(output=tmp_path / str(index), format=recipe_format, **options).recipes[-1]
        for index, options in enumerate(option_sets)
    ]
    identities = render_identities(recipes, recipe_format, tmp_path)
    name_sets = [{name for name, _ in outputs} for outputs in identities]
    assert all(name_sets)
    assert len(set().union(*name_sets)) == sum(map(len, name_sets))


@pytest.mark.parametrize("recipe_format", ["rattler", "conda"])
def test_index_build_number_orders_by_variant_then_build_number(tmp_path, recipe_format):
    """Each exceeds the number of recipe revision 1, which is 1900 for libomp's build 0."""
    expected_numbers = {
        ("llvm", 0): 39_000_000,
        ("llvm", 99): 39_000_099,
        ("llvm", 100): 39_000_100,
        ("llvm", 999_999): 39_999_999,
        ("intel", 0): 37_000_000,
        ("intel", 999_999): 37_999_999,
        ("gnu", 999_999): 1_999_999,
    }
    recipes = []
    for omp, number in expected_numbers:
        options = {"format": recipe_format, "omp": omp, "build_number": number}
        recipes.append(api.generate(output=tmp_path / f"{omp}{number}", **options).recipes[-1])
    identities = render_identities(recipes, recipe_format, tmp_path)
    number_sets = [{number for _, number in outputs} for outputs in identities]
    assert number_sets == [{number} for number in expected_numbers.values()]
