import json

import pytest
from helpers.commands import run_toolkit
from helpers.feedstocks import (
    create_unrendered_feedstock,
    read_files,
    render_outputs,
    run_lint,
    run_quick_init,
)
from helpers.lint_scenarios import (
    assert_recipe_does_not_render,
    assert_split_recipe_finding,
    assert_unchecked_part_is_reported,
    assert_variant_limit_is_enforced,
    check_recipe,
    format_recipe,
    get_recommended_runtime_specs,
)

from toolkit.feedstock.linting.output_checks import check_outputs

GNU_MUTEX = ["_openmp_mutex * *_gnu"]
ONEDNN = {
    "name": "onednn",
    "string": "gomp_h0_0",
    "run": GNU_MUTEX,
    "test_requires": ["gxx"],
    "exports": ["onednn >=1 gomp_*"],
}
MIXED_ERROR = ["error openmp-mixed"]
UNPINNED_WARNING = ["warning openmp-unpinned"]
EXPORTS_ERROR = ["error run-exports-variant"]
# By name: the template's values, and the expected findings.
CASES = {
    "no OpenMP": ({"commands": ["test -f x"]}, []),
    "pinned": ({"host": ["libgomp"], "run": GNU_MUTEX}, []),
    "only a compiler flag": ({"script": "cc -fopenmp app.c"}, UNPINNED_WARNING),
    "as conda-forge recommends": ({"host": ["libgomp"], "commands": ["test -f x"]}, []),
    "LLVM's runtime, as in PyTorch": ({"host": ["llvm-openmp"]}, []),
    "Intel's runtime without mutex": ({"host": ["intel-openmp"]}, UNPINNED_WARNING),
    "second runtime in run": ({"host": ["libgomp"], "run": ["llvm-openmp"]}, MIXED_ERROR),
    "two runtimes without pin": ({"host": ["libgomp", "intel-openmp"]}, MIXED_ERROR),
    "onednn without runtime": (ONEDNN | {"run": []}, ["error openmp-unpinned"]),
    "onednn without mutex": (ONEDNN | {"run": ["libgomp"]}, UNPINNED_WARNING),
    "interchangeable variants": ({"string": "pthreads_0", "exports": ["app"]}, []),
    "pinned by onednn": ({"host": ["onednn * gomp_*", "libgomp"]}, []),
    "flag with libomp": ({"host": ["onednn * libomp_*"], "script": "cc -fopenmp app.c"}, []),
    "libgomp with libomp": ({"host": ["onednn * libomp_*", "libgomp"]}, []),
    "pin conflicts with onednn": ({"host": ["onednn * libomp_*"], "run": GNU_MUTEX}, MIXED_ERROR),
    "two runtimes": ({"host": ["libgomp", "llvm-openmp"], "run": GNU_MUTEX}, MIXED_ERROR),
    "mkl with gomp": ({"host": ["onednn * gomp_*", "mkl-devel"]}, MIXED_ERROR),
    "only file checks": (
        {"host": ["onednn"], "commands": ["test -f x && ls y"]},
        ["warning consumer-test-missing"],
    ),
    "valid onednn": (ONEDNN, []),
    "tbb needs no pin": (
        ONEDNN | {"string": "tbb_0", "run": [], "exports": ["onednn * tbb_*"]},
        [],
    ),
    "exports only version": (ONEDNN | {"exports": ["onednn >=1"]}, EXPORTS_ERROR),
    "exports another variant": (ONEDNN | {"exports": ["onednn * tbb_*"]}, EXPORTS_ERROR),
    "another library": (ONEDNN | {"name": "a", "exports": ["a"]}, ["warning run-exports-variant"]),
    "no run_exports": (ONEDNN | {"exports": []}, EXPORTS_ERROR),
    "no compiler in test": (ONEDNN | {"test_requires": []}, ["error consumer-test-missing"]),
}
STAGING_RECIPE = """\
recipe: {name: split, version: "1"}
outputs:
  - staging: {name: shared}
    requirements: {host: [intel-openmp, llvm-openmp]}
  - package: {name: part}
    inherit: {from: shared, run_exports: false}
"""
linux_64_only = pytest.mark.usefixtures("linux_64_only")
uses_smithy_stub = pytest.mark.usefixtures("smithy_stub")


@pytest.fixture(scope="module")
def meta_yaml_outputs(tmp_path_factory):
    """conda-build starts slowly, so all `CASES` are rendered as variants of one recipe."""
    directory = tmp_path_factory.mktemp("cases")
    blocks = (
        f'{{% if case == "{name}" %}}\n{format_recipe("meta.yaml", **values)}{{% endif %}}\n'
        for name, (values, _) in CASES.items()
    )
    (directory / "meta.yaml").write_text("".join(blocks))
    (directory / "conda_build_config.yaml").write_text(f"case: {json.dumps(list(CASES))} #\n")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("toolkit.feedstock.parsing.conda_build.PLATFORMS", ["linux-64"])
        return render_outputs(directory)


@linux_64_only
@pytest.mark.parametrize("case", CASES)
def test_checks_report_same_findings_in_both_formats(case, meta_yaml_outputs, tmp_path):
    values, expected = CASES[case]
    (tmp_path / "recipe.yaml").write_text(format_recipe("recipe.yaml", **values))
    (output,) = [output for output in meta_yaml_outputs if output.variant["case"] == case]
    for findings in check_recipe(tmp_path), check_outputs([output], "recipe"):
        assert [f"{finding.severity} {finding.code}" for finding in findings] == expected


def test_global_pinning_is_applied_and_each_cause_is_one_finding(tmp_path):
    requirement = 'llvm-openmp  # [linux and cuda_compiler_version != "None"]'
    assert_split_recipe_finding(tmp_path, requirement, "linux-aarch64)")


@linux_64_only
def test_rendering_fetches_no_source_and_hides_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "secret")
    script = "echo {{ environ.get('KEY', 'unset') }} {{ GIT_DESCRIBE_TAG }}"
    source = f"source: {{git_url: {tmp_path / 'missing'}}}\n"
    (tmp_path / "meta.yaml").write_text(format_recipe("meta.yaml", script=script) + source)
    assert [output.script.text for output in render_outputs(tmp_path)] == ["echo unset"]


@linux_64_only
def test_runtimes_conflict_only_if_both_selectors_can_be_true(tmp_path):
    host = '\n    - libgomp  # [omp == "gomp"]\n    - llvm-openmp  # [blas == "mkl"]'
    text = format_recipe("meta.yaml", host=host)
    (tmp_path / "meta.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    config_path = tmp_path / "conda_build_config.yaml"
    config_path.write_text("omp: [gomp, seq] #\nblas: [none, mkl] #\nzip_keys: [[omp, blas]] #\n")
    assert check_recipe(tmp_path) == []
    config_path.write_text("omp: [gomp, seq] #\nblas: [none, mkl] #\n")
    (finding,) = check_recipe(tmp_path)
    assert finding.message.endswith("libgomp and llvm-openmp (gomp on linux-64)")


@linux_64_only
@pytest.mark.parametrize(
    ("values", "expected_fix"),
    [
        ({"script": "cc -fopenmp app.c"}, "add to host: libgomp"),
        ({"host": ["intel-openmp"]}, "add to run: _openmp_mutex * *_intel, intel-openmp"),
        (ONEDNN | {"run": []}, "add to run: _openmp_mutex * *_gnu, libgomp"),
        (
            ONEDNN | {"string": "h0_0", "host": ["libgomp"], "run": []},
            "add to run: _openmp_mutex * *_llvm, llvm-openmp",
        ),
    ],
)
def test_suggested_fix_matches_runtime_and_resolves_finding(values, expected_fix, tmp_path):
    recipe_path = tmp_path / "recipe.yaml"
    recipe_path.write_text(format_recipe("recipe.yaml", **values))
    (finding,) = check_recipe(tmp_path)
    assert finding.fix.partition("; and constrain")[0] == expected_fix
    section, _, specs = expected_fix.removeprefix("add to ").partition(": ")
    recipe_path.write_text(format_recipe("recipe.yaml", **values | {section: specs.split(", ")}))
    assert check_recipe(tmp_path) == []


@linux_64_only
def test_false_variant_value_is_not_treated_as_true(tmp_path):
    text = format_recipe("meta.yaml", host=["intel-openmp", "llvm-openmp"], run=GNU_MUTEX)
    (tmp_path / "meta.yaml").write_text(text.replace("not linux64", "nightly"))
    (tmp_path / "conda_build_config.yaml").write_text("nightly:\n  - False\n  - True\n")
    assert "openmp-mixed" in [finding.code for finding in check_recipe(tmp_path)]


@linux_64_only
def test_top_level_build_of_split_recipe_is_checked(tmp_path):
    text = format_recipe("meta.yaml", host=["libgomp", "llvm-openmp"])
    (tmp_path / "meta.yaml").write_text(text + "outputs:\n  - name: part\n")
    assert [finding.code for finding in check_recipe(tmp_path)] == ["openmp-mixed"]


def test_staging_build_is_checked_without_inherited_run_exports(tmp_path):
    (tmp_path / "recipe.yaml").write_text(STAGING_RECIPE)
    (finding,) = check_recipe(tmp_path)
    assert finding.message.startswith("shared has 2 OpenMP runtimes")


@linux_64_only
@uses_smithy_stub
@pytest.mark.parametrize(
    ("file_name", "old_text", "new_text", "exit_code", "expected_message"),
    [
        ("recipe.yaml", 'target_platform != "linux-64"', "true", 1, "every variant is skipped"),
        ("meta.yaml", "host: [] #", "host: libgomp  # [gpu]", 0, "depend on gpu"),
        ("meta.yaml", "make", "scripts/missing.sh", 0, "scripts/missing.sh was not read"),
    ],
)
def test_unchecked_part_is_reported(
    file_name, old_text, new_text, exit_code, expected_message, tmp_path
):
    text = format_recipe(file_name).replace(old_text, new_text)
    assert_unchecked_part_is_reported(tmp_path / file_name, text, exit_code, expected_message)


@uses_smithy_stub
def test_skipped_platforms_and_second_recipe_are_reported(tmp_path):
    root = create_unrendered_feedstock(tmp_path / "feedstock")
    (root / "recipe" / "recipe.yaml").write_text("")
    stdout = run_lint(root).stdout
    assert "recipe.yaml was not read" in stdout
    assert "Not checked, as the recipe skips them: linux-aarch64" in stdout


@linux_64_only
def test_empty_recipe_is_reported_without_conda_smithy_traceback(tmp_path):
    (tmp_path / "meta.yaml").write_text("")
    result = run_lint(tmp_path, exit_code=1)
    assert "meta.yaml names no package" in result.stdout
    assert "AttributeError" not in result.stdout + result.stderr


@uses_smithy_stub
def test_too_many_variants_are_rejected(tmp_path):
    assert_variant_limit_is_enforced(tmp_path, "recipe.yaml", "variants.yaml")


def test_conda_forge_recipe_has_three_findings(conda_forge_recipe):
    old_files = read_files(conda_forge_recipe)
    findings = run_lint(conda_forge_recipe, "--json", exit_code=1).json["findings"]
    messages = {
        finding["code"]: finding["message"]
        for finding in findings
        if finding["message"].startswith("onednn ")
    }
    assert messages.keys() == {"openmp-unpinned", "consumer-test-missing", "run-exports-variant"}
    assert "(omp on linux-64" in messages["openmp-unpinned"]
    assert read_files(conda_forge_recipe) == old_files


@uses_smithy_stub
def test_init_pins_runtime_that_lint_recommends(conda_forge_recipe, tmp_path):
    specs = get_recommended_runtime_specs(conda_forge_recipe)
    assert specs == ["_openmp_mutex * *_llvm", "llvm-openmp"]
    run_quick_init(tmp_path / "feedstock", "--maintainer=a")
    assert all(spec in (tmp_path / "feedstock/recipe/recipe.yaml").read_text() for spec in specs)


@linux_64_only
@uses_smithy_stub
@pytest.mark.parametrize(("pin_name", "exit_code"), [("lib${{", 0), ("zlib", 1)])
def test_conda_smithy_lint_of_truncated_pin_is_ignored(pin_name, exit_code, tmp_path):
    (tmp_path / "recipe.yaml").write_text(format_recipe("recipe.yaml"))
    message = f"pin_compatible should be used instead of pin_subpackage for `{pin_name}` because"
    run_lint(tmp_path, env={"LINT_MESSAGE": message}, exit_code=exit_code)


@linux_64_only
def test_conda_smithy_lint_is_an_error(tmp_path):
    recipe_path = create_unrendered_feedstock(tmp_path) / "recipe" / "meta.yaml"
    recipe_path.write_text(recipe_path.read_text().partition("  recipe-maintainers:")[0])
    result = run_toolkit("feedstock", "--json", "lint", recipe_path, exit_code=1).json
    (finding,) = result["findings"]
    assert finding["code"] == "smithy-lint"
    assert "maintainers" in finding["message"]


@uses_smithy_stub
@pytest.mark.parametrize(
    ("file_name", "text", "expected_message"),
    [
        ("meta.yaml", "package:\n  name: {{ oops\n", "near line"),
        ("recipe.yaml", "package:\n  name: a\n  colour: red\n", "colour"),
    ],
    ids=["jinja", "rattler"],
)
def test_invalid_recipe_is_a_finding(file_name, text, expected_message, tmp_path):
    assert_recipe_does_not_render(tmp_path / "recipe" / file_name, text, expected_message)


def test_missing_or_oversized_recipe_is_rejected(tmp_path):
    assert "neither a feedstock nor a recipe" in run_lint(tmp_path, exit_code=2).stderr
    (tmp_path / "meta.yaml").write_text("#" * (2**20 + 1))
    assert "limit of 1 MiB" in run_lint(tmp_path, exit_code=2).stderr


@linux_64_only
def test_checks_that_call_github_are_opt_in(smithy_stub, tmp_path):
    root = create_unrendered_feedstock(tmp_path / "feedstock")
    run_lint(root)
    result = run_lint(root, "--github", env={"LINT_MESSAGE": "No such user."}, exit_code=1)
    assert "No such user." in result.stdout
    default_call, github_call = smithy_stub.read_calls()
    assert "--conda-forge" not in default_call["args"]
    assert default_call["schema"].startswith("file://")
    assert "--conda-forge" in github_call["args"]
