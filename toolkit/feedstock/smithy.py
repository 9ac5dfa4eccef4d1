"""Run conda-smithy on a temp copy of a feedstock, so that it contacts no service by default."""

import re
from pathlib import Path

from toolkit.conda import environments, tools
from toolkit.core import process
from toolkit.core.context import Context
from toolkit.core.errors import InputError, NetworkError, ToolError
from toolkit.core.redaction import redact_secrets
from toolkit.feedstock.repository import forge_config, git
from toolkit.feedstock.repository.file_tree import Changes, File, Tree, read_tree
from toolkit.feedstock.repository.layout import (
    CONDA_VARIANT_FILE,
    FORGE_CONFIG_FILE,
    FeedstockLayout,
)
from toolkit.feedstock.repository.temp_copy import create_temp_copy
from toolkit.feedstock.repository.text_files import read_normalized_text
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, NOTE, Finding

_PINNING_PACKAGE = "conda-forge-pinning"
_BOT_SCHEMA_VARIABLE = "CONDA_SMITHY_BOT_SCHEMA_URI"
_MAX_ERROR_LINES = 15
_FIX = "edit the recipe as conda-smithy describes"
# False positive: a staging output has no name and cannot have tests, but is linted as a package.
_STAGING_HINT = "It looks like the '???' output doesn't have any tests."
# False positive: a pin whose name is an expression is truncated, and then matches no output.
_TRUNCATED_PIN_PATTERN = re.compile(r"pin_compatible should be used .* for `[^`]*\$\{\{`")


def find_pinning(context: Context, raw_value: str | None) -> Path:
    """Return the global pinning file for a value of --pinning: None, `latest`, or a path."""
    if raw_value is None:
        return tools.ensure_pinning_file(context)
    if raw_value.strip().lower() == "latest":
        records = environments.list_public_records(context, [_PINNING_PACKAGE], "noarch")
        match_spec = f"{_PINNING_PACKAGE} =={max(record.version for record in records)}"
        return tools.ensure_environment(context, match_spec) / CONDA_VARIANT_FILE
    if not (path := Path(raw_value).expanduser()).is_file():
        raise InputError(f"--pinning must be 'latest' or a file, but {path} is not a file.")
    return path.resolve()


def supports_setting(context: Context, key: str) -> bool:
    """Return whether the installed conda-smithy accepts `key` in conda-forge.yml."""
    prefix = tools.ensure_executable(context, "conda-smithy").resolve().parent.parent
    schema_paths = prefix.glob("lib/python*/site-packages/conda_smithy/data/conda-forge.json")
    return any(f'"{key}"' in path.read_text("utf-8") for path in schema_paths)


def rerender_tree(
    context: Context, layout: FeedstockLayout, tree: Tree, pinning_path: Path
) -> Changes:
    """Return the changes that rerendering makes to `tree`, except to its recipe and config."""
    with create_temp_copy(context, layout, tree) as copy:
        config_path = copy.root / FORGE_CONFIG_FILE
        config_text = forge_config.set_default_azure_build_id(
            read_normalized_text(config_path), _find_azure_build_id(tree), layout.root
        )
        config_path.write_text(config_text, "utf-8")
        flags = "--no-check-uptodate", "--exclusive-config-file", pinning_path
        result = _run_smithy(context, copy, "rerender", *flags)
        if result.returncode:
            raise ToolError(_format_failure("rerender", result, copy, layout))
        new_tree = read_tree(copy.root, copy.recipe_directory)
    changes: dict[str, File | None] = dict.fromkeys(tree.keys() - new_tree.keys())
    changes |= {
        name: file for name, file in new_tree.items() if not file.has_same_text(tree.get(name))
    }
    return {
        name: changes[name]
        for name in sorted(changes)
        if name != FORGE_CONFIG_FILE and not layout.is_in_recipe_directory(name)
    }


def run_lint(
    context: Context, copy: FeedstockLayout, layout: FeedstockLayout, *, github: bool
) -> list[Finding]:
    """Return conda-smithy's lints as errors, and its hints as notes.

    `copy` is a temp copy of `layout`. `github` enables the checks that call GitHub.
    """
    flags = ["--conda-forge"] if github else []
    args: list[str | Path] = ["recipe-lint", *flags, copy.recipe_path.parent]
    result = _run_smithy(context, copy, *args, allow_network=github)
    if result.returncode and " has some lint:" not in result.stdout:
        message = _format_failure("lint", result, copy, layout)
        if github and re.search("ConnectionError|GH_TOKEN|BadCredentials", result.stderr):
            raise NetworkError(message)
        raise ToolError(message)
    output = redact_secrets(result.stdout.replace(str(copy.root), str(layout.root)))
    lints, _, hints = output.partition(" has some suggestions:")
    has_staging = re.search(r"^\s*- staging:", read_normalized_text(copy.recipe_path), re.M)
    sections = (codes.SMITHY_LINT, ERROR, lints), (codes.SMITHY_HINT, NOTE, hints)
    return [
        Finding(code, severity, message.strip(), _FIX, layout.recipe_name)
        for code, severity, text in sections
        for message in re.findall(r"^  (\S.*(?:\n(?:    .*|$))*)", text, re.M)
        if not (has_staging and message.strip() == _STAGING_HINT)
        and not _TRUNCATED_PIN_PATTERN.match(message)
    ]


def _find_azure_build_id(tree: Tree) -> str:
    """Return the id in the README's badge, which conda-smithy would otherwise request from Azure.

    For a new feedstock, conda-smithy itself writes `None`.
    """
    readme = tree.get("README.md")
    match = readme and re.search(rb"definitionId=(\d+)", readme.content)
    return match[1].decode() if match else "None"


def _run_smithy(
    context: Context, copy: FeedstockLayout, *args: str | Path, allow_network: bool = False
) -> process.ProcessResult:
    executable = tools.ensure_executable(context, "conda-smithy")
    env = git.strip_repository_variables(tools.get_subprocess_env(context, executable))
    if not allow_network:  # a `bot:` key makes conda-smithy download the bot's schema from GitHub
        empty_schema_path = copy.root.with_name(".bot-schema.json")
        empty_schema_path.write_text("{}")
        env.setdefault(_BOT_SCHEMA_VARIABLE, f"file://{empty_schema_path}")
    return process.run_command(context, [executable, *args], cwd=copy.root, env=env, check=False)


def _format_failure(
    operation: str, result: process.ProcessResult, copy: FeedstockLayout, layout: FeedstockLayout
) -> str:
    """Return a message with the last lines of stderr, without log lines and traceback frames."""
    stderr = re.sub(r"(?m)^Traceback.*\n(?:  .*\n)*|^INFO:.*\n(?: .*\n)*", "", result.stderr)
    tail = "\n".join(filter(str.strip, stderr.splitlines()[-_MAX_ERROR_LINES:]))
    tail = tail.replace(str(copy.root), str(layout.root))
    return redact_secrets(
        f"conda-smithy could not {operation} {layout.root}. Nothing was changed.\n{tail}"
    )
