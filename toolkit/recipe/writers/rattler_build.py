"""Serialize a `Recipe` as rattler-build's `recipe.yaml` and `variants.yaml`."""

from toolkit.recipe.schema import Conditional, Output, Recipe, format_expression
from toolkit.recipe.writers.yaml_dumper import dump_yaml

RECIPE_FILE, CONFIG_FILE = "recipe.yaml", "variants.yaml"
_VERSION = "${{ version }}"


def render_recipe(recipe: Recipe) -> str:
    is_single = len(recipe.outputs) == 1
    document = {
        "schema_version": 1,
        "context": recipe.template_variables,
        **(_build_single_output(recipe) if is_single else _build_multi_output(recipe)),
        "about": recipe.about,
        "extra": recipe.extra,
    }
    return dump_yaml(document, _expand_conditional)


def render_variant_config(recipe: Recipe) -> str:
    return dump_yaml(recipe.variant_document, _expand_conditional, blank_lines=False)


def _expand_conditional(conditional: Conditional) -> list[object]:
    items = conditional.items
    return [{"if": conditional.condition, "then": items[0] if len(items) == 1 else items}]


def _build_single_output(recipe: Recipe) -> dict[str, object]:
    (output,) = recipe.outputs
    return {
        "package": {"name": recipe.name, "version": _VERSION},
        "source": _build_source(recipe),
        "build": {
            **_build_shared_section(recipe),
            **_build_output_section(recipe),
            "script": _build_script(recipe),
            "dynamic_linking": None if recipe.binary_relocation else {"binary_relocation": False},
        },
        "requirements": {"build": recipe.build, "host": recipe.host, **_build_requirements(output)},
        "tests": _build_tests(recipe, output),
    }


def _build_multi_output(recipe: Recipe) -> dict[str, object]:
    if sum(bool(output.include) for output in recipe.outputs) == 1:
        outputs = [_build_unstaged_output(recipe, output) for output in recipe.outputs]
    else:
        staging_name = f"{recipe.name}-build"
        outputs = [_build_staging_output(recipe, staging_name)]
        outputs += [_build_staged_output(recipe, output, staging_name) for output in recipe.outputs]
    return {
        "recipe": {"name": f"{recipe.name}-split", "version": _VERSION},
        "source": _build_source(recipe),
        "build": _build_shared_section(recipe),
        "outputs": outputs,
    }


def _build_unstaged_output(recipe: Recipe, output: Output) -> dict[str, object]:
    """If only one output has files, that output runs the build script itself."""
    build_requirements = {"build": recipe.build, "host": recipe.host} if output.include else {}
    return {
        "package": {"name": output.name},
        "build": {
            "string": recipe.build_string,
            "variant": {"down_prioritize_variant": _format_rank(recipe)},
            "script": _build_script(recipe) if output.include else None,
        },
        "requirements": build_requirements | _build_requirements(output),
        "tests": _build_tests(recipe, output),
        "about": {"summary": output.summary},
    }


def _build_staging_output(recipe: Recipe, staging_name: str) -> dict[str, object]:
    return {
        "staging": {"name": staging_name},
        # The script gets the variant through `env`. If the variant were only in the script's text,
        # rattler-build would run it once and put the first variant's binary in every package.
        "build": {"script": _build_script(recipe)},
        "requirements": {
            "build": recipe.build,
            "host": recipe.host,
            "ignore_run_exports": {"by_name": recipe.ignore_run_exports},
        },
    }


def _build_staged_output(recipe: Recipe, output: Output, staging_name: str) -> dict[str, object]:
    inherit: object = staging_name
    if not output.inherits_run_exports:
        inherit = {"from": staging_name, "run_exports": False}
    globs = {"include": output.include, "exclude": output.exclude}
    return {
        "package": {"name": output.name},
        "inherit": inherit if output.include else None,
        "build": {
            # An output that inherits a staging build does not get these from the top level.
            **(_build_shared_section(recipe) if output.include else {}),
            **_build_output_section(recipe),
            "files": globs if output.exclude else output.include,
        },
        "requirements": _build_requirements(output),
        "tests": _build_tests(recipe, output),
        "about": {"summary": output.summary},
    }


def _build_shared_section(recipe: Recipe) -> dict[str, object]:
    """Return the keys of `build` that apply to all outputs."""
    return {"number": recipe.index_build_number, "skip": [recipe.skip] if recipe.skip else None}


def _build_output_section(recipe: Recipe) -> dict[str, object]:
    """Return the keys of `build` that each output has."""
    return {
        "string": recipe.build_string,
        # An output that uses no variant key would merge the variants into one CI job.
        "variant": {"use_keys": recipe.zip_keys, "down_prioritize_variant": _format_rank(recipe)},
    }


def _format_rank(recipe: Recipe) -> int | str | None:
    # No `| int`: conda-smithy evaluates the recipe without the variant file, and would fail.
    return format_expression(recipe.rank) if isinstance(recipe.rank, str) else recipe.rank or None


def _build_script(recipe: Recipe) -> dict[str, object]:
    return {"file": recipe.script_file, "env": recipe.env, "secrets": recipe.passthrough_env}


def _build_requirements(output: Output) -> dict[str, object]:
    return {
        "run": output.run,
        "run_constraints": output.constrains,
        "run_exports": output.get_run_exports("weak_constraints"),
    }


def _build_source(recipe: Recipe) -> dict[str, object]:
    # A .gitignore in a parent directory could otherwise exclude the entire source.
    return {**recipe.source, "use_gitignore": False if "path" in recipe.source else None}


def _build_tests(recipe: Recipe, output: Output) -> list[object]:
    script: object = output.test_commands
    if output.test_requires and recipe.passthrough_env:
        script = {"content": script, "secrets": recipe.passthrough_env}
    cross_test = output.cross_test
    cross_tools = [Conditional(cross_test.condition, cross_test.tools)] if cross_test else []
    return [
        {
            "script": script,
            "requirements": {"build": cross_tools, "run": output.native_test_requires},
            "files": {recipe.test_files_origin: output.test_files},
        }
    ]
