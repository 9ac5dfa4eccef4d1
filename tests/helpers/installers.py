"""conda and micromamba on local channels, isolated from the user's configuration and caches."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

from helpers.commands import run_command
from toolkit.conda import tools
from toolkit.core.context import Context


def get_channel_flags(channels):
    flags = [flag for channel in channels for flag in ("--channel", channel.as_uri())]
    return ["--override-channels", "--strict-channel-priority", *flags]


class Conda:
    """The client of `conda_server.py`."""

    def __init__(self, server):
        self._server = server

    def call_function(self, function, argument, **variables):
        request = {"function": function, "argument": argument, "variables": variables}
        print(json.dumps(request, default=str), file=self._server.stdin, flush=True)
        response = json.loads(self._server.stdout.readline())
        assert "error" not in response, response["error"]
        return response["result"]

    def run_command(self, action, prefix, channels, *arguments, **variables):
        """Return the exit code and the output."""
        flags = "--yes", "--quiet", "--prefix", prefix, *get_channel_flags(channels)
        if action == "remove":
            flags = [flag for flag in flags if flag != "--strict-channel-priority"]
        result = self.call_function("run_command", [action, *flags, *arguments], **variables)
        return result["exit_code"], result["output"]

    def read_environment(self, prefix):
        return self.call_function("read_environment", prefix)


@contextlib.contextmanager
def start_conda(home):
    python = tools.ensure_executable(Context(), "conda-build").parent / "python"
    variables = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "CONDA_PKGS_DIRS": str(home / "pkgs"),
        "CONDA_NUMBER_CHANNEL_NOTICES": "0",
        "CONDA_NOTIFY_OUTDATED_CONDA": "false",
        "CONDA_REPORT_ERRORS": "false",
        "CONDA_REGISTER_ENVS": "false",
        "CONDA_REPODATA_FNS": "repodata.json",
        "CONDA_OVERRIDE_CUDA": "",  # detection starts a process
        "CONDA_EXE": "true",  # each post-link script would start conda for its shell functions
    }
    command = [python, "-I", Path(__file__).with_name("conda_server.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=variables, cwd=home, text=True, **pipes) as server:
        yield Conda(server)


class Micromamba:
    def __init__(self, home):
        self._executable = tools.ensure_environment(Context(), "micromamba") / "bin" / "micromamba"
        self._home = home

    def get_command(self, action, prefix, channels, *arguments):
        flags = [] if action == "remove" else ["--offline", *get_channel_flags(channels)]
        locations = "--root-prefix", self._home / "root", "--prefix", prefix
        return [self._executable, action, "--yes", "--quiet", *locations, *flags, *arguments]

    def run_command(self, *arguments):
        """Return the exit code and the output."""
        result = run_command(*self.get_command(*arguments), env={"HOME": self._home}, check=False)
        return result.exit_code, result.stdout + result.stderr
