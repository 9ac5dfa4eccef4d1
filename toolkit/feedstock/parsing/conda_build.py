"""Render a `meta.yaml` with conda-build, without solving or downloading anything."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from toolkit.conda import tools
from toolkit.core import process
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.redaction import redact_secrets
from toolkit.feedstock.parsing.build_scripts import read_build_script
from toolkit.feedstock.parsing.outputs import MAX_VARIANTS, RenderedOutput, get_pinning_env
from toolkit.feedstock.repository.layout import FeedstockLayout
from toolkit.feedstock.repository.text_files import ensure_list, get_section
from toolkit.model.platforms import PLATFORMS

_RENDER_SCRIPT = Path(__file__).parents[1] / "files" / "render_meta.py"
_SHARED_BUILD_KEY = "<shared build>"  # added to a top level that is built but is not an output


class RenderedDocument(NamedTuple):
    platform: str
    variant: dict[str, str]
    document: dict[str, Any]


def render_documents(
    context: Context, layout: FeedstockLayout, pinning_path: Path
) -> tuple[list[RenderedDocument], list[str]]:
    """Return the meta.yaml for each platform and variant, and the undefined variables in it.

    Raise `InputError` if the recipe is invalid or has more than `MAX_VARIANTS`.
    """
    result = _run_render_script(context, layout, pinning_path)
    return [RenderedDocument(*entry) for entry in result["documents"]], result["undefined_names"]


def validate_variant_count(context: Context, layout: FeedstockLayout, pinning_path: Path) -> None:
    """Raise `InputError` if a recipe.yaml has more than `MAX_VARIANTS` on any platform."""
    _run_render_script(context, layout, pinning_path)


def _run_render_script(context: Context, layout: FeedstockLayout, pinning_path: Path) -> Any:
    recipe_path = layout.recipe_path.absolute()
    python = tools.ensure_pinning_file(context).with_name("bin") / "python"
    args = map(str, (_RENDER_SCRIPT, recipe_path, pinning_path, MAX_VARIANTS, *PLATFORMS))
    with tempfile.TemporaryDirectory(prefix="feedstock-") as home:
        # A recipe can read the environment, whose variables would also override variant keys.
        env = {"PATH": os.defpath, "HOME": home, **get_pinning_env(recipe_path)}
        output = process.run_command(context, [python, "-I", "-Xutf8", *args], env=env).stdout
    result = json.loads(output)
    if error := result.get("error", "").replace(f"{recipe_path.parent}{os.sep}", ""):
        raise InputError(redact_secrets(f"{layout.recipe_name} does not render {error}"))
    return result


def parse_outputs(
    documents: Sequence[RenderedDocument], recipe_directory: Path
) -> list[RenderedOutput]:
    """Return the outputs of `documents` that are not skipped."""
    return [
        _parse_output(output, platform, variant, recipe_directory)
        for platform, variant, document in documents
        if not _is_skipped(document)
        for output in _list_output_sections(document)
        if not _is_skipped(output)
    ]


def _is_skipped(section: dict[str, Any]) -> bool:
    return str(get_section(section, "build").get("skip")).lower() == "true"


def _list_output_sections(document: dict[str, Any]) -> list[dict[str, Any]]:
    """An output with the top level's name inherits each key that it does not set."""
    package_name = get_section(document, "package").get("name")
    top_level = document | {"name": package_name}
    outputs = ensure_list(document.get("outputs"))
    if not all(isinstance(output, dict) for output in outputs):
        raise InputError("each item of `outputs` in meta.yaml must be a mapping.")
    if not (package_name or outputs):
        raise InputError("meta.yaml names no package: expected `package:` with a `name:`.")
    if not outputs:
        return [top_level]
    if any(output.get("name") == package_name for output in outputs):
        return [
            top_level | output if output.get("name") == package_name else output
            for output in outputs
        ]
    host = get_section(top_level, "requirements").get("host")
    if host and all(get_section(output, "requirements").get("host") != host for output in outputs):
        return [*outputs, top_level | {_SHARED_BUILD_KEY: True}]
    return outputs


def _parse_output(
    output: dict[str, Any], platform: str, variant: Mapping[str, str], recipe_directory: Path
) -> RenderedOutput:
    build, test, requirements = (
        get_section(output, key) for key in ("build", "test", "requirements")
    )
    exports = build.get("run_exports") or output.get("run_exports")
    exports_by_type = exports if isinstance(exports, dict) else {"weak": exports}
    run_exports = [specs for key, specs in exports_by_type.items() if "constrain" not in key]
    script = "\n".join(_collect_strings(output.get("script") or build.get("script")))
    has_test_script = test.get("script") or (
        "package" in output and any(recipe_directory.glob("run_test.*"))
    )
    return RenderedOutput(
        name=str(output.get("name")),
        platform=platform,
        variant=variant,
        build_string=str(build.get("string") or ""),
        build=_collect_strings(requirements.get("build")),
        host=_collect_strings(requirements.get("host")),
        run=_collect_strings(
            requirements.get("run") if requirements else output.get("requirements")
        ),
        constrains=_collect_strings(requirements.get("run_constrained")),
        run_exports=_collect_strings(*run_exports),
        ignored_run_exports=_collect_strings(
            build.get("ignore_run_exports"), build.get("ignore_run_exports_from")
        ),
        script=read_build_script(recipe_directory, [script], platform),
        test_commands=_collect_strings(test.get("commands")),
        test_requirements=_collect_strings(test.get("requires")),
        has_import_test=bool(test.get("imports") or has_test_script),
        has_downstream_tests=bool(test.get("downstreams")),
        is_package=_SHARED_BUILD_KEY not in output,
    )


def _collect_strings(*values: Any) -> tuple[str, ...]:
    return tuple(item for value in values for item in ensure_list(value) if isinstance(item, str))
