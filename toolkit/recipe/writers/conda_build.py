"""Serialize a `Recipe` as conda-build's `meta.yaml` and `conda_build_config.yaml`."""

import json
from collections.abc import Mapping

from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from toolkit.recipe.schema import HASH_EXPRESSION, Conditional, Items, Output, Recipe
from toolkit.recipe.writers.yaml_dumper import ESCAPED_CHARACTER, Commented, dump_yaml

RECIPE_FILE, CONFIG_FILE = "meta.yaml", "conda_build_config.yaml"


def render_recipe(recipe: Recipe) -> str:
    header = "".join(
        f"{{% set {name} = {json.dumps(value)} %}}\n"
        for name, value in recipe.template_variables.items()
    )
    is_single = len(recipe.outputs) == 1
    document = {
        "package": {
            "name": recipe.name if is_single else f"{recipe.name}-split",
            "version": DoubleQuotedScalarString("${{ version }}"),  # or 3.10 is read as 3.1
        },
        "source": _rename_key(recipe.source, "file_name", "fn"),
        **(_build_single_output(recipe) if is_single else _build_multi_output(recipe)),
        "about": _build_about(recipe),
        "extra": recipe.extra,
    }
    return f"{header}\n{_dump_document(document, blank_lines=True)}"


def render_variant_config(recipe: Recipe) -> str:
    return _dump_document(recipe.variant_document, blank_lines=False)


def _dump_document(document: Mapping[str, object], *, blank_lines: bool) -> str:
    """Dump `document`, and translate the expressions to conda-build's Jinja."""
    text = dump_yaml(document, _expand_conditional, blank_lines=blank_lines)
    # conda-build applies selectors after Jinja, so user input needs YAML's escapes instead.
    text = ESCAPED_CHARACTER.sub(lambda match: f"\\x{ord(match[1]):02x}", text)
    return text.replace(HASH_EXPRESSION, "{{ PKG_HASH }}").replace("${{", "{{")


def _expand_conditional(conditional: Conditional) -> list[Commented]:
    return [Commented(item, f"[{conditional.condition}]") for item in conditional.items]


def _build_single_output(recipe: Recipe) -> dict[str, object]:
    (output,) = recipe.outputs
    return {
        "build": {
            **_build_shared_section(recipe),
            **_build_output_section(recipe, output),
            "binary_relocation": None if recipe.binary_relocation else False,
        },
        "requirements": _build_requirements(recipe, output, with_build_and_host=True),
        "test": _build_test(output),
    }


def _build_multi_output(recipe: Recipe) -> dict[str, object]:
    return {
        "build": _build_shared_section(recipe),
        "requirements": {"build": recipe.build, "host": recipe.host},
        "outputs": [_build_output(recipe, output) for output in recipe.outputs],
    }


def _build_output(recipe: Recipe, output: Output) -> dict[str, object]:
    inherits = output.inherits_run_exports
    return {
        "name": output.name,
        "files": {"include": output.include, "exclude": output.exclude},
        "build": {
            **_build_output_section(recipe, output),
            "ignore_run_exports": recipe.ignore_run_exports if inherits else (),
            "force_use_keys": recipe.zip_keys,  # otherwise the hash would omit some of them
        },
        "requirements": _build_requirements(recipe, output, with_build_and_host=inherits),
        "test": _build_test(output),
        "about": _build_about(recipe) | {"summary": output.summary, "description": None},
    }


def _build_shared_section(recipe: Recipe) -> dict[str, object]:
    """Return the keys of `build` that apply to all outputs."""
    assignments = [f"{name}={value}" for name, value in recipe.env.items()]
    return {
        "skip": Commented(True, f"[{recipe.skip}]") if recipe.skip else None,
        "number": recipe.index_build_number,
        "script_env": [*assignments, *recipe.passthrough_env],
    }


def _build_output_section(recipe: Recipe, output: Output) -> dict[str, object]:
    """Return the keys of `build` that each output has."""
    return {
        "string": recipe.build_string,
        "track_features": _list_track_features(recipe, output),
        "run_exports": output.get_run_exports("weak_constrains"),
    }


def _list_track_features(recipe: Recipe, output: Output) -> Items:
    """Imitate rattler-build's `down_prioritize_variant`: the solver prefers fewer features."""
    if isinstance(recipe.rank, int):
        return [f"{output.name}-p-{index}" for index in range(recipe.rank)]
    max_rank = max(
        int(item.items[0] if isinstance(item, Conditional) else item)
        for item in recipe.variant_config[recipe.rank]
    )
    # Inside int(), conda-build would not detect the key's use, and conda-smithy would drop it.
    return [
        Conditional(f"{recipe.rank} > {index}", [f"{output.name}-p-{index}"])
        for index in range(max_rank)
    ]


def _build_requirements(
    recipe: Recipe, output: Output, *, with_build_and_host: bool
) -> dict[str, object]:
    return {
        "build": recipe.build if with_build_and_host else (),
        "host": recipe.host if with_build_and_host else (),
        "run": output.run,
        "run_constrained": output.constrains,
    }


def _build_test(output: Output) -> dict[str, object]:
    commands = list(output.test_commands)
    if cross_test := output.cross_test:  # conda-build has no build environment for tests
        match_specs = " ".join(f'"{match_spec}"' for match_spec in cross_test.tools)
        command = f"source {cross_test.install_script} {cross_test.build_platform} {match_specs}"
        commands.insert(0, Conditional(cross_test.condition, [command]))
    return {
        "requires": output.native_test_requires,
        "files": [name.rstrip("/") for name in output.test_files],
        "commands": commands,
    }


def _build_about(recipe: Recipe) -> dict[str, object]:
    return _rename_key(recipe.about, "homepage", "home")


def _rename_key(mapping: Mapping[str, object], old_key: str, new_key: str) -> dict[str, object]:
    return {new_key if key == old_key else key: value for key, value in mapping.items()}
