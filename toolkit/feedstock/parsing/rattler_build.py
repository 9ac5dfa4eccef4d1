"""Render a `recipe.yaml` with rattler-build, without solving or downloading anything."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any

from toolkit.conda import tools
from toolkit.core import process
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.redaction import redact_secrets
from toolkit.feedstock.parsing.build_scripts import read_build_script
from toolkit.feedstock.parsing.outputs import (
    EXACT_PIN,
    MAX_VARIANTS,
    RenderedOutput,
    get_pinning_env,
)
from toolkit.feedstock.repository.layout import FeedstockLayout
from toolkit.feedstock.repository.text_files import ensure_list, get_section

_IMPORT_TEST_TYPES = {"python", "perl", "r", "ruby"}


def render_outputs(
    context: Context, copy: FeedstockLayout, platform: str, pinning_path: Path
) -> list[RenderedOutput]:
    """`copy` must be a temp copy, because rattler-build may write to its parent directory."""
    command: list[str | Path] = [
        tools.ensure_executable(context, "rattler-build"),
        *("build", "--render-only", f"--recipe={copy.recipe_path}"),
        # The recipe's variant files come last, because a later zip_keys replaces an earlier one.
        *(f"--variant-config={path}" for path in (pinning_path, *copy.variant_files)),
        *(f"--target-platform={platform}", "--log-style=plain", "--color=never"),
    ]
    env = os.environ | get_pinning_env(copy.recipe_path)
    result = process.run_command(context, command, cwd=copy.root.parent, env=env, check=False)
    if result.returncode:
        error = result.stderr[max(result.stderr.find("Error:"), 0) :].replace(f"{copy.root}/", "")
        raise InputError(
            redact_secrets(f"{copy.recipe_name} does not render for {platform}:\n{error}")
        )
    entries, directory = json.loads(result.stdout), copy.recipe_path.parent
    outputs = [_parse_output(entry, entry["recipe"], platform, directory) for entry in entries]
    if any(count > MAX_VARIANTS for count in Counter(output.name for output in outputs).values()):
        raise InputError(
            f"{copy.recipe_name} exceeds the limit of {MAX_VARIANTS} variants on {platform}."
        )
    for entry in entries:  # check a staging build even if no output inherits its run_exports
        stages = entry["recipe"].get("staging_caches", [])
        outputs += [_parse_output(entry, stage, platform, directory) for stage in stages]
    return outputs


def _parse_output(entry: Any, recipe: Any, platform: str, directory: Path) -> RenderedOutput:
    """`entry` is one item of rattler-build's JSON, and `recipe` its output or a staging build."""
    inheritance = get_section(recipe, "inherits_from")
    stages = [
        stage
        for stage in recipe.get("staging_caches", [])
        if stage["name"] == inheritance.get("cache_name") and inheritance["inherit_run_exports"]
    ]
    build_steps, tests = [recipe, *stages], recipe.get("tests", [])
    scripts = [
        _format_script(get_section(step, "build").get("script")) for step in stages or [recipe]
    ]
    return RenderedOutput(
        name=recipe.get("package", recipe)["name"],
        platform=platform,
        variant={key: str(value) for key, value in entry["build_configuration"]["variant"].items()},
        build_string=get_section(recipe, "build").get("string") or "",
        build=_collect_specs(build_steps, "build"),
        host=_collect_specs(build_steps, "host"),
        run=_collect_specs([recipe], "run"),
        constrains=_collect_specs([recipe], "run_constraints"),
        run_exports=_collect_grouped_specs(build_steps, "run_exports"),
        ignored_run_exports=_collect_grouped_specs(build_steps, "ignore_run_exports"),
        script=read_build_script(directory, scripts, platform),
        test_commands=tuple(_format_script(test.get("script")) for test in tests),
        test_requirements=_collect_specs(tests, "run") + _collect_specs(tests, "build"),
        has_import_test=any(_IMPORT_TEST_TYPES & test.keys() for test in tests),
        has_downstream_tests=any("downstream" in test for test in tests),
        is_package="package" in recipe,
    )


def _list_requirements(sections: list[Any], key: str) -> list[Any]:
    return [
        item
        for section in sections
        for item in ensure_list(get_section(section, "requirements").get(key))
    ]


def _collect_specs(sections: list[Any], key: str) -> tuple[str, ...]:
    return tuple(map(_format_match_spec, _list_requirements(sections, key)))


def _collect_grouped_specs(sections: list[Any], key: str) -> tuple[str, ...]:
    """Like `_collect_specs`, for a key whose specs are in groups such as `weak` and `strong`."""
    return tuple(
        _format_match_spec(requirement)
        for groups in _list_requirements(sections, key)
        for group_name, requirements in groups.items()
        if "constrain" not in group_name  # an exported constraint is not a dependency
        for requirement in requirements
    )


def _format_script(script: Any) -> str:
    if isinstance(script, dict):
        script = script.get("content") or script.get("file")
    return "\n".join(map(str, ensure_list(script)))


def _format_match_spec(requirement: Any) -> str:
    if not isinstance(requirement, dict):
        return str(requirement)
    pin = requirement.get("pin_subpackage") or requirement.get("pin_compatible") or {}
    match_spec = f"{pin['name']} {EXACT_PIN}" if pin.get("exact") else pin.get("name", "")
    return f"{match_spec} * {pin['build']}" if pin.get("build") else match_spec
