"""Run a probe: a small script that loads an artifact's code in a separate process."""

import shutil
import tempfile
from pathlib import Path

from toolkit.core.context import Context
from toolkit.core.filesystem import LOADED_LIBRARIES_SCRIPT
from toolkit.core.process import Command, ProcessResult, run_command
from toolkit.core.redaction import create_untrusted_env


def run_probe(
    context: Context,
    python_command: Command,
    script_path: Path,
    *args: str | Path,
    timeout: float,
    unset_variables: tuple[str, ...] = (),
) -> ProcessResult:
    """Run the script without the user's secrets in its environment. Any exit code is accepted.

    It runs from a temp directory, because Python puts a script's directory first on `sys.path`.
    There it can import `loaded_libraries.py` as `_onednn_loaded`.
    """
    env = create_untrusted_env()
    for name in unset_variables:
        env.pop(name, None)
    with tempfile.TemporaryDirectory() as directory:
        shutil.copy(LOADED_LIBRARIES_SCRIPT, Path(directory, "_onednn_loaded.py"))
        command = [*python_command, "-B", shutil.copy(script_path, directory), *args]
        return run_command(
            context, command, cwd=Path(directory), env=env, timeout=timeout, check=False
        )
