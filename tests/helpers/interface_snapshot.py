"""Describe a toolkit's interface from outside: flags, JSON keys, exit codes and Python names.

To record a release: `PYTHONPATH=tests python -m helpers.interface_snapshot COMMIT`.
"""

import json
import re
import shlex
import sys
import tempfile
from pathlib import Path

from helpers.commands import run_command, run_toolkit, spawn_toolkit
from helpers.released_versions import create_stored_data, extract_release, get_archive_path

SNAPSHOT_COMMIT = "d1b41c2"
COMMANDS = [
    *("variants", "gen-recipe", "build", "verify", "doctor", "headers", "wheel", "publish"),
    *("install", "completion"),
    *(f"channel {action}" for action in ("list", "yank", "unyank")),
    *(f"feedstock {action}" for action in ("init", "rerender", "lint", "bump")),
]
# Each group runs in order, in a directory made by create_stored_data.
SCENARIO_GROUPS = {
    "integration": [
        "variants",
        "gen-recipe -o other --check",
        "gen-recipe -o other",
        "gen-recipe --omp=unknown",
        "doctor env",
        "doctor wheels",
        "doctor missing",
        "verify site --no-consumers",
        "wheel site --no-consumers -o other-wheels",
        "publish site --no-consumers --to ./promoted",
        "channel yank promoted onednn",
        "channel list promoted",
        "channel unyank promoted onednn",
        "install --channel ./promoted --prefix other-env --no-proof",
        "install --channel ./promoted --prefix env",
        "install --channel ./promoted --print environment.yml",
    ],
    "extended": [
        "build --prebuilt --onednn 3.13.4",
        "headers 3.13.4 -o headers",
        "feedstock init feedstock --platform linux-64 --onednn 3.7.2 --no-lint",
        "feedstock bump feedstock --onednn 3.13.4 --commit --no-lint",
        "feedstock rerender feedstock",
        "feedstock lint feedstock",
    ],
}
_PRINT_PYTHON_NAMES = """
import inspect
from toolkit import api
from toolkit.diagnose.doctor import doctor
from toolkit.diagnose.verify import verify
from toolkit.wheels import onednn_kit

members = {"diagnose.doctor.doctor": doctor, "diagnose.verify.verify": verify}
for prefix, module in ("api", api), ("onednn_kit", onednn_kit):
    members |= {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}
for name, member in members.items():
    print(name)
    parameters = () if inspect.isclass(member) else inspect.signature(member).parameters.values()
    for index, parameter in enumerate(parameters):
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            print(f"{name}({index}:{parameter.name})")
        elif parameter.kind is parameter.KEYWORD_ONLY:
            print(f"{name}({parameter.name}=)")
"""


def get_snapshot_path(commit):
    return get_archive_path(commit).with_name(f"{commit}.json")


def load_snapshot():
    return json.loads(get_snapshot_path(SNAPSHOT_COMMIT).read_text())


def _invoke_toolkit(*args, env, **options):
    """Run the release that `env` selects, or without `env` the current code."""
    return (spawn_toolkit if env else run_toolkit)(*args, env=env, **options)


def list_flags(command, env=None):
    """Return the flags in the command's --help. One that takes a value ends in `=`."""
    help_text = _invoke_toolkit(*command.split(), "--help", env=env).stdout
    declarations = " ,".join(re.findall(r"^  (-\S.*?)(?:  |$)", help_text, re.MULTILINE))
    matches = re.findall(r"(?:^|,) ?(--?[\w-]+)( [^\s,])?", declarations)
    return sorted({flag + ("=" if value else "") for flag, value in matches})


def list_python_names(env=None):
    return run_command(sys.executable, "-c", _PRINT_PYTHON_NAMES, env=env).stdout.split()


def run_scenario(command, directory, env=None):
    result = _invoke_toolkit(
        *shlex.split(command), "--json", cwd=directory, env=env, exit_code=None
    )
    return {"exit_code": result.exit_code, "keys": sorted(set(_list_key_paths(result.json, "")))}


def assert_scenarios_match_snapshot(group, directory):
    for command in SCENARIO_GROUPS[group]:
        expected, actual = load_snapshot()["scenarios"][command], run_scenario(command, directory)
        assert actual["exit_code"] == expected["exit_code"], command
        assert set(expected["keys"]) - set(actual["keys"]) == set(), command


def _list_key_paths(value, path):
    """Yield `a[].b` for `{"a": [{"b": 1}]}`. A key that is a file name is omitted."""
    if isinstance(value, list):
        for item in value:
            yield from _list_key_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key in filter(re.compile(r"[a-z][\w -]*").fullmatch, value):
            yield f"{path}.{key}".lstrip(".")
            yield from _list_key_paths(value[key], f"{path}.{key}")


def record_snapshot(commit):
    with tempfile.TemporaryDirectory() as name:
        env = extract_release(commit, Path(name, "release"), ["conda-smithy"])
        directory = create_stored_data(Path(name, "data"), env)
        commands = [command for group in SCENARIO_GROUPS.values() for command in group]
        snapshot = {
            "flags": {command: list_flags(command, env) for command in COMMANDS},
            "python": list_python_names(env),
            "scenarios": {command: run_scenario(command, directory, env) for command in commands},
        }
    get_snapshot_path(commit).write_text(json.dumps(snapshot, indent=1) + "\n")


if __name__ == "__main__":
    record_snapshot(sys.argv[1])
