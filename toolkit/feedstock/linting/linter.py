"""Run conda-smithy's lints and the toolkit's, and merge their findings."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from toolkit.core.context import Context
from toolkit.core.errors import InputError, ToolError
from toolkit.core.formatting import format_truncated_list
from toolkit.core.redaction import redact_secrets
from toolkit.core.results import Result
from toolkit.feedstock import smithy
from toolkit.feedstock.linting.output_checks import check_outputs
from toolkit.feedstock.linting.version_bot import check_bot_compatibility
from toolkit.feedstock.parsing.renderer import RenderedRecipe, render_recipe
from toolkit.feedstock.repository.file_tree import Tree, read_tree
from toolkit.feedstock.repository.layout import RECIPE_FILES, FeedstockLayout
from toolkit.feedstock.repository.temp_copy import create_temp_copy
from toolkit.feedstock.repository.text_files import read_normalized_text
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, WARNING, Finding, sort_by_severity
from toolkit.model.platforms import PLATFORMS


@dataclass(frozen=True)
class LintResult(Result):
    recipe: Path
    findings: tuple[Finding, ...]
    checked: tuple[str, ...] = ()  # the platforms on which the recipe has an output
    not_checked: tuple[str, ...] = tuple(PLATFORMS)

    @property
    def ok(self) -> bool:
        return all(finding.severity != ERROR for finding in self.findings)


def lint_recipe(
    context: Context, layout: FeedstockLayout, pinning_path: Path, *, github: bool = False
) -> LintResult:
    """Lint the files on disk. `github` enables conda-smithy's checks that call GitHub."""
    for path in layout.recipe_path, *layout.variant_files:
        read_normalized_text(path)  # raises if the file is too large or is not UTF-8
    tree = read_tree(layout.root, layout.recipe_directory)
    return lint_tree(context, layout, tree, pinning_path, github=github)


def lint_tree(
    context: Context,
    layout: FeedstockLayout,
    tree: Tree,
    pinning_path: Path,
    *,
    github: bool = False,
) -> LintResult:
    """Lint `tree`, which may differ from the files on disk."""
    recipe_name = layout.recipe_name
    if recipe_name not in tree:
        raise InputError(
            f"cannot lint {layout.recipe_path}: its path contains a symlink. Pass the directory "
            "that the symlink points to."
        )
    with create_temp_copy(context, layout, tree) as copy, ThreadPoolExecutor(1) as pool:
        smithy_future = pool.submit(smithy.run_lint, context, copy, layout, github=github)
        try:
            rendered = render_recipe(context, copy, pinning_path)
        except InputError as error:
            message = redact_secrets(str(error).strip())
            fix = "fix this error first: none of the toolkit's checks could run"
            findings = [Finding(codes.DOES_NOT_RENDER, ERROR, message, fix, recipe_name)]
            # conda-smithy usually fails for the same reason, with a less specific message.
            if not isinstance(smithy_future.exception(), ToolError):
                findings += smithy_future.result()
            return LintResult(layout.recipe_path, sort_by_severity(findings))
        recipe_text = read_normalized_text(copy.recipe_path)
        findings = [
            *check_outputs(rendered.outputs, recipe_name),
            *_check_coverage(copy, rendered),
            *check_bot_compatibility(recipe_text, layout.recipe_format, recipe_name),
            *smithy_future.result(),
        ]
    checked = tuple(dict.fromkeys(output.platform for output in rendered.outputs))
    skipped = tuple(platform for platform in PLATFORMS if platform not in checked)
    return LintResult(layout.recipe_path, sort_by_severity(findings), checked, skipped)


def suppress_existing_errors(result: LintResult, baseline: LintResult) -> tuple[Finding, ...]:
    """Return the findings of `result`, with each error that is also in `baseline` as a warning."""
    existing_keys = {
        _get_comparison_key(finding) for finding in baseline.findings if finding.severity == ERROR
    }
    return sort_by_severity(
        replace(finding, severity=WARNING, message=f"pre-existing: {finding.message}")
        if _get_comparison_key(finding) in existing_keys
        else finding
        for finding in result.findings
    )


def _get_comparison_key(finding: Finding) -> tuple[str, str]:
    """Return the code, and the message without version numbers."""
    return finding.code, re.sub(r"\d+(\.\d+)+", "", finding.message)


def _check_coverage(layout: FeedstockLayout, rendered: RenderedRecipe) -> Iterator[Finding]:
    """Report the parts of the recipe that the toolkit's checks could not inspect."""

    def create_finding(severity: str, message: str, fix: str) -> Finding:
        return Finding(codes.NOT_CHECKED, severity, message, fix, layout.recipe_name)

    if not rendered.outputs:
        message = f"nothing was checked: every variant is skipped on {', '.join(PLATFORMS)}"
        yield create_finding(ERROR, message, "fix the `skip` condition or the variant file")
    if rendered.undefined_names:
        names = format_truncated_list(rendered.undefined_names, 6)
        message = f"lines that depend on {names} were checked with that variable undefined"
        yield create_finding(WARNING, message, "list its values in conda_build_config.yaml")
    if scripts := [name for output in rendered.outputs for name in output.script.missing_files]:
        names = format_truncated_list(scripts)
        message = f"the build script {names} was not read: it is not in the recipe directory"
        yield create_finding(WARNING, message, "add it to that directory")
    for file_name in RECIPE_FILES.values():
        if (
            file_name != layout.recipe_path.name
            and layout.recipe_path.with_name(file_name).exists()
        ):
            message = f"{file_name} was not read, only {layout.recipe_path.name}"
            yield create_finding(WARNING, message, "pass that file's path to lint, or delete it")
