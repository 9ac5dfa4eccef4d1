"""Extract the code blocks of the manual, and run a guide as it is written."""

import os
import re
import shlex
import sys
from pathlib import Path

from helpers.commands import PROJECT_ROOT, run_command
from helpers.stub_artifacts import write_files


def extract_code_blocks(markdown, language):
    return re.findall(rf"```{language}\n(.*?)```", markdown, re.S)


def parse_toolkit_commands(script):
    """Return the arguments of each `toolkit` command in a shell script."""
    lines = re.findall(r"^ *toolkit ([^>\n]*)", script.replace("\\\n", ""), re.M)
    return [shlex.split(line, comments=True) for line in lines]


class GuideRunner:
    """Writes the files that a guide shows into `directory`, and runs its shell blocks in order."""

    def __init__(self, name, directory, *bin_directories, **env):
        markdown = (PROJECT_ROOT / "docs/guides" / f"{name}.md").read_text()
        files = dict(re.findall(r"(?ms)^`([\w./-]+)`:\n\n```\w+\n(.*?)^```", markdown))
        write_files(directory, files)
        self.remaining_steps = extract_code_blocks(markdown, "sh")
        search_path = [*bin_directories, Path(sys.executable).parent, os.environ["PATH"]]
        self._directory = directory
        self._env = env | {"PATH": os.pathsep.join(map(str, search_path))}

    def run_step(self, exit_code=0, setup_script=""):
        """Run `setup_script` and the next shell block, and return their stdout."""
        script = f"{setup_script}\n{self.remaining_steps.pop(0)}"
        result = run_command("sh", "-ec", script, cwd=self._directory, env=self._env, check=False)
        result.assert_exit_code(exit_code, script)
        return result.stdout

    def run_remaining_steps(self):
        return [self.run_step() for _ in range(len(self.remaining_steps))]
