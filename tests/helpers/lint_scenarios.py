"""Small recipes for `feedstock lint`, and the test bodies that two tiers share."""

from helpers.feedstocks import render_outputs, run_lint
from toolkit.feedstock.linting.output_checks import check_outputs

# Both templates skip every platform but linux-64.
# conda-build reads a flow sequence at the end of a line as a selector, hence the empty comments.
META_YAML = """\
package: {{name: {name}, version: 1}}
build:
  skip: true  # [not linux64]
  string: {string}
  script: {script}
  run_exports: {exports} #
requirements:
  build: ["{{{{ compiler('c') }}}}"] #
  host: {host} #
  run: {run} #
test:
  requires: {test_requires} #
  commands: {commands} #
"""
RECIPE_YAML = """\
package: {{name: {name}, version: "1"}}
build:
  skip: target_platform != "linux-64"
  string: {string}
  script: {script}
requirements:
  build: ["${{{{ compiler('c') }}}}"]
  host: {host}
  run: {run}
  run_exports: {exports}
tests:
  - script: {commands}
    requirements: {{run: {test_requires}}}
"""
TEMPLATES = {"meta.yaml": META_YAML, "recipe.yaml": RECIPE_YAML}
DEFAULT_VALUES = {
    "name": "app",
    "string": "h0_0",
    "script": "make",
    "host": [],
    "run": [],
    "exports": [],
    "test_requires": [],
    "commands": ["app --version"],
}
SPLIT_RECIPE = """\
package: {name: split, version: 1}
build:
  skip: true  # [not python_min]
outputs:
  - name: library
    requirements:
      build:
        - {{ compiler("c") }}
        - {{ compiler("cuda") }}  # [cuda_compiler_version != "None"]
        - libgomp  # [linux]
        - llvm-openmp  # [osx]
      host:
        - zlib
  - name: bindings
    requirements:
      run:
        - {{ pin_subpackage("library", exact=True) }}
"""


def format_recipe(file_name, **values):
    return TEMPLATES[file_name].format(**DEFAULT_VALUES | values)


def check_recipe(directory):
    """Return the findings of the toolkit's checks of the rendered outputs."""
    outputs = render_outputs(directory)
    assert outputs
    return check_outputs(outputs, "recipe")


def get_recommended_runtime_specs(recipe_directory):
    """Return the run requirements that `lint` recommends for a recipe with no runtime pin."""
    findings = run_lint(recipe_directory, "--json", exit_code=1).json["findings"]
    (fix,) = (finding["fix"] for finding in findings if finding["code"] == "openmp-unpinned")
    assert "constrain" not in fix
    return fix.partition(";")[0].removeprefix("add to run: ").split(", ")


def assert_split_recipe_finding(directory, host_requirement, expected_scope):
    """An `expected_scope` of None means that there must be no finding."""
    (directory / "meta.yaml").write_text(SPLIT_RECIPE.replace("zlib", host_requirement))
    findings = check_recipe(directory)
    assert [finding.code for finding in findings] == (["openmp-mixed"] if expected_scope else [])
    assert all(expected_scope in finding.message for finding in findings)


def assert_unchecked_part_is_reported(recipe_path, text, exit_code, expected_message):
    recipe_path.write_text(text)
    findings = run_lint(recipe_path.parent, "--json", exit_code=exit_code).json["findings"]
    (message,) = [finding["message"] for finding in findings if finding["code"] == "not-checked"]
    assert expected_message in message


def assert_variant_limit_is_enforced(directory, file_name, config_name):
    keys = [f"lib{index}" for index in range(9)]
    (directory / file_name).write_text(format_recipe(file_name, host=keys))
    line_end = " #\n" if file_name == "meta.yaml" else "\n"
    (directory / config_name).write_text("".join(f"{key}: [1, 2, 3, 4]{line_end}" for key in keys))
    findings = run_lint(directory, "--json", exit_code=1).json["findings"]
    assert "limit of 256 variants" in findings[0]["message"]


def assert_recipe_does_not_render(recipe_path, text, expected_message):
    recipe_path.parent.mkdir()
    recipe_path.write_text(text)
    stdout = run_lint(recipe_path.parent, exit_code=1).stdout
    assert "does-not-render" in stdout
    assert expected_message in stdout
