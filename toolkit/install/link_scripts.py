"""Run packages' link scripts with conda's order, variables, messages and failure handling."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from toolkit.conda.prefix_layout import METADATA_DIRECTORY
from toolkit.conda.records import MatchSpec, RepoDataRecord
from toolkit.core import progress
from toolkit.core.context import Context
from toolkit.core.errors import InputError, ToolError
from toolkit.core.formatting import escape_unprintable
from toolkit.core.redaction import find_secrets, redact_secrets
from toolkit.network.conda_config import find_conda_root

ScriptAction = Literal["pre-unlink", "post-unlink", "pre-link", "post-link"]

_MESSAGES_FILE = ".messages.txt"
_UNSET_VALUE = "***unset***"  # written by `conda env config vars unset`
_SECRET_NAME_PATTERN = r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(^|_)(API)?KEY(_|$)|_AUTH$|_PASS$"
_MAX_OUTPUT_LINES = 30
# Paths are passed in variables, so that none is parsed as shell code.
_ACTIVATION_WRAPPER = """
_hooks=$PREFIX/etc/conda
set -e
for _hook in "$_hooks"/activate.d/*.sh; do if [ -f "$_hook" ]; then . "$_hook"; fi; done
set +e
. "$0"
_exit_code=$?
_deactivation_hooks=("$_hooks"/deactivate.d/*.sh)
for ((_index = ${#_deactivation_hooks[@]} - 1; _index >= 0; _index--)); do
    if [ -f "${_deactivation_hooks[_index]}" ]; then . "${_deactivation_hooks[_index]}"; fi
done
exit $_exit_code
"""


def find_packages_with_script(
    root: Path, action: ScriptAction, names: Iterable[str], records: Mapping[str, RepoDataRecord]
) -> list[str]:
    """Return those of `names` that have an `action` script under `root`, in link order."""
    matches = {name for name in names if _get_script_path(root, action, name).is_file()}
    return [name for name in _sort_by_dependencies(records) if name in matches] if matches else []


def _get_script_path(root: Path, action: ScriptAction, package_name: str) -> Path:
    return root / "bin" / f".{package_name}-{action}.sh"


class ScriptRunner:
    """Collects the scripts' messages, and their nonfatal failures, in `notes`.

    Unless `is_native`, the host may be unable to run what a script calls, so no failure is fatal.
    """

    def __init__(self, context: Context, prefix: Path, *, is_native: bool) -> None:
        self._context = context
        self._prefix, self._is_native = prefix, is_native
        self.notes: list[str] = []

    def run_script(
        self, action: ScriptAction, record: RepoDataRecord, source_directory: Path | None = None
    ) -> None:
        """Run the script, if there is one. A pre-link script is in `source_directory`."""
        name = record.name.normalized
        script = _get_script_path(source_directory or self._prefix, action, name)
        if not script.is_file():
            return
        from toolkit.core import process  # most installs start no process

        progress.log_info(f"run the {action} script of {name}")
        variables = _get_inherited_variables()
        variables["PATH"] = f"{script.parent}{os.pathsep}{variables.get('PATH', os.defpath)}"
        command: process.Command = ["bash", script]
        if action.startswith("post-"):
            variables |= self._get_activation_variables(variables)
            command = ["bash", "-c", _ACTIVATION_WRAPPER, script]
        if source_directory:
            variables["SOURCE_DIR"] = str(source_directory)
        variables |= {
            "ROOT_PREFIX": str(find_conda_root() or self._prefix),
            "PREFIX": str(self._prefix),
            "PKG_NAME": name,
            "PKG_VERSION": str(record.version),
            "PKG_BUILDNUM": str(record.build_number),
        }
        result = process.run_command(
            self._context, command, cwd=script.parent, env=variables, check=False
        )
        messages = _consume_messages(self._prefix)
        if source_directory:
            messages += _consume_messages(source_directory)
        if result.returncode:
            failure = f"the {action} script of {record.file_name} failed (exit {result.returncode})"
            if action in ("pre-link", "post-link") and self._is_native:
                output = (result.stdout + result.stderr).splitlines()[-_MAX_OUTPUT_LINES:]
                lines = [f"{failure}.", *messages, *map(escape_unprintable, output)]
                raise ToolError(redact_secrets("\n".join(lines)))
            self.notes.append(f"{failure}.")
        self.notes += [redact_secrets(f"{name}: {line}") for line in messages]

    def _get_activation_variables(self, inherited_variables: Mapping[str, str]) -> dict[str, str]:
        """Return the variables that `conda activate` exports."""
        configured_variables = {}
        state_file = self._prefix / METADATA_DIRECTORY / "state"
        for file in [*sorted(self._prefix.glob("etc/conda/env_vars.d/*")), state_file]:
            if file.is_file():
                try:
                    data = json.loads(file.read_bytes())
                    configured_variables.update(
                        data.get("env_vars", {}) if file == state_file else data
                    )
                except (ValueError, TypeError, AttributeError):
                    raise InputError(f"{file} must contain a JSON object of variables.") from None
        shell_level = inherited_variables.get("CONDA_SHLVL", "")
        return {
            "CONDA_PREFIX": str(self._prefix),
            "CONDA_DEFAULT_ENV": str(self._prefix),
            "CONDA_SHLVL": str(int(shell_level) + 1 if shell_level.isdecimal() else 1),
            **{
                name: str(value)
                for name, value in configured_variables.items()
                if value != _UNSET_VALUE and name != "PATH"
            },
        }


def _sort_by_dependencies(records: Mapping[str, RepoDataRecord]) -> list[str]:
    """Return the package names in conda's link order, which is the reverse of its unlink order."""
    pending = {  # each package's dependencies that are not sorted yet
        name: {MatchSpec(spec).name.normalized for spec in record.depends} & records.keys() - {name}
        for name, record in records.items()
    }
    pending.get("python", set()).discard("pip")
    connected_names = {name for name in pending if pending[name]}.union(*pending.values())
    sorted_names = sorted(pending.keys() - connected_names)
    pending = {name: pending[name] for name in connected_names}
    while pending:
        ready_names = sorted(name for name in pending if not pending[name])
        if not ready_names:  # break a dependency cycle
            ready_names = [min(pending, key=lambda name: (len(pending[name]), name))]
        sorted_names += ready_names
        pending = {
            name: pending[name].difference(ready_names) for name in pending.keys() - ready_names
        }
    return sorted_names


def _get_inherited_variables() -> dict[str, str]:
    """Return the process environment without credentials, except a proxy's, which scripts need."""
    return {
        name: value
        for name, value in os.environ.items()
        if name.lower().endswith("_proxy")
        or not (re.search(_SECRET_NAME_PATTERN, name.upper()) or any(find_secrets(value)))
    }


def _consume_messages(directory: Path) -> list[str]:
    """Return the lines that a script wrote to its messages file, and delete the file."""
    file = directory / _MESSAGES_FILE
    if not file.is_file():
        return []
    lines = file.read_text(encoding="utf-8", errors="replace").splitlines()
    file.unlink()
    return [escape_unprintable(line.expandtabs()) for line in lines if line.strip()]
