"""`lint` on the recipes in conda-forge's packages, and on more cases that start conda-build."""

import re

import pytest
from helpers.feedstocks import run_lint
from helpers.lint_scenarios import (
    assert_recipe_does_not_render,
    assert_split_recipe_finding,
    assert_unchecked_part_is_reported,
    assert_variant_limit_is_enforced,
    format_recipe,
    get_recommended_runtime_specs,
)

from toolkit.artifacts import CondaPackage
from toolkit.conda import environments
from toolkit.conda.public_channel import get_public_channel

PACKAGE_NAMES = [
    *("pytorch", "libxgboost", "scikit-learn", "lightgbm", "libfaiss"),
    *("libopenblas", "fftw", "pykdtree", "numba"),
]
RUNTIME_PATTERN = "(?:libgomp|llvm-openmp)"


def extract_recipe(context, package_name, directory):
    """Return the path of the newest build's recipe as its maintainers wrote it, unrendered."""
    records = environments.list_public_records(context, [package_name], "linux-64", "noarch")
    record = max(records, key=lambda record: (record.version, -record.size))
    package_path = directory / record.file_name
    channel = get_public_channel(context)
    package_path.symlink_to(channel.download_file(record.url, record.sha256.hex()))
    CondaPackage(package_path).extract(directory / "files")
    recipe_directory = directory / "files/info/recipe"
    if (recipe_directory / "parent").exists():
        return recipe_directory / "parent/meta.yaml"
    if (recipe_directory / "recipe.yaml").exists():
        return recipe_directory / "recipe.yaml"
    (recipe_directory / "conda_build_config.yaml").unlink()  # it has only that build's variant
    return (recipe_directory / "meta.yaml.template").replace(recipe_directory / "meta.yaml")


def get_error_codes(recipe_path):
    """conda-smithy's lints are excluded, because an older recipe may really violate them."""
    result = run_lint(recipe_path, "--json", exit_code=None).json
    assert "linux-64" in result["checked"]
    errors = (finding for finding in result["findings"] if finding["severity"] == "error")
    return {error["code"] for error in errors} - {"smithy-lint"}


@pytest.mark.parametrize("package_name", PACKAGE_NAMES)
def test_recipe_has_no_error_until_second_runtime_is_injected(context, package_name, tmp_path):
    recipe_path = extract_recipe(context, package_name, tmp_path)
    assert not get_error_codes(recipe_path)
    item_pattern = rf"(?m)^( +- ){RUNTIME_PATTERN}( *(#.*)?)$"
    text = re.sub(item_pattern, r"\g<0>\n\1intel-openmp\2", recipe_path.read_text())
    recipe_path.write_text(re.sub(rf"then: ({RUNTIME_PATTERN})", r"then: [\1, intel-openmp]", text))
    assert get_error_codes(recipe_path) == {"openmp-mixed"}


@pytest.mark.usefixtures("smithy_stub")
def test_recommended_runtime_does_not_downgrade_pytorch(context, conda_forge_recipe):
    def solve_pytorch_version(*specs):
        all_specs = ["pytorch", "mkl", *specs]
        records = environments.solve_environment(context, all_specs, platform="linux-64")
        return next(record.version for record in records if record.name.normalized == "pytorch")

    recommended_specs = get_recommended_runtime_specs(conda_forge_recipe)
    assert solve_pytorch_version(*recommended_specs) == solve_pytorch_version()


@pytest.mark.parametrize(
    ("host_requirement", "expected_scope"),
    [("zlib", None), ("intel-openmp", "(on osx-64, osx-arm64")],
)
def test_each_cause_is_one_finding(host_requirement, expected_scope, tmp_path):
    assert_split_recipe_finding(tmp_path, host_requirement, expected_scope)


@pytest.mark.usefixtures("smithy_stub")
@pytest.mark.parametrize(
    ("old_text", "new_text", "exit_code", "expected_message"),
    [
        ("  # [not linux64]", "", 1, "every variant is skipped"),
        ("host: [] #", "{% if gpu %}host: libgomp{% endif %}", 0, "depend on gpu"),
    ],
)
def test_unchecked_part_is_reported(old_text, new_text, exit_code, expected_message, tmp_path):
    text = format_recipe("meta.yaml").replace(old_text, new_text)
    assert_unchecked_part_is_reported(tmp_path / "meta.yaml", text, exit_code, expected_message)


@pytest.mark.usefixtures("smithy_stub")
@pytest.mark.parametrize("file_name", ["meta.yaml", "recipe.yaml"])
def test_too_many_variants_are_rejected(file_name, tmp_path):
    assert_variant_limit_is_enforced(tmp_path, file_name, "conda_build_config.yaml")


@pytest.mark.usefixtures("smithy_stub")
@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("package: [\n", "not valid YAML"),
        ("a: 1  # [linux and]\n", "line 1"),
        ("a: " + "[" * 2000, "not valid YAML"),
    ],
    ids=["yaml", "selector", "nesting"],
)
def test_invalid_meta_yaml_is_a_finding(text, expected_message, tmp_path):
    assert_recipe_does_not_render(tmp_path / "recipe/meta.yaml", text, expected_message)
