"""The code of the released commits, and the data that it stores.

`data/releases/COMMIT.tar.xz` is `git archive COMMIT toolkit | xz -9`, so a shallow clone has it.
"""

import os
import sys
import tarfile
from pathlib import Path

from helpers.built_packages import run_rattler_build
from helpers.commands import DATA_DIRECTORY, run_command, spawn_toolkit
from helpers.stub_sources import create_buildable_stub_source
from toolkit.conda import tools
from toolkit.core.context import Context

FORMAT_BY_COMMIT = {"714e3c6": 0, "d1b41c2": 1}
_SETTINGS = (
    'omp = "gnu"\nsource = "source"\nbuild-number = 3\nmaintainer = ["octocat"]\nto = "./site"\n'
)


def get_archive_path(commit):
    return DATA_DIRECTORY / "releases" / f"{commit}.tar.xz"


def extract_release(commit, directory, tool_names=()):
    """Return the environment variables with which Python runs `commit`, with a separate cache.

    The executables `tool_names` are put on PATH, so that the release does not install them.
    """
    with tarfile.open(get_archive_path(commit)) as archive:
        archive.extractall(directory, filter="data")
    with Context() as context:
        search_path = [str(tools.ensure_executable(context, name).parent) for name in tool_names]
    env = {
        "PYTHONPATH": directory,
        "PYTHONSAFEPATH": "1",  # otherwise the working directory's toolkit would be imported
        "TOOLKIT_CACHE_DIR": directory / "cache",
        "PATH": os.pathsep.join([*search_path, os.environ["PATH"]]),
    }
    result = run_command(sys.executable, "-c", "import toolkit; print(toolkit.__file__)", env=env)
    assert Path(result.stdout).is_relative_to(directory)
    return env


def build_recipe(directory):
    """Build the generated recipe into `built`. The stub would fail the post-build tests."""
    recipe = directory / "recipes/rattler/onednn-gomp-noblas"
    run_rattler_build(recipe, directory / "built", flags=["--test=skip"])


def create_stored_data(directory, release_env):
    """Create settings, recipes, packages, wheels, a channel and an environment with a release."""
    create_buildable_stub_source(directory / "source")
    (directory / "toolkit.toml").write_text(_SETTINGS)
    options = {"cwd": directory, "env": release_env}
    spawn_toolkit("gen-recipe", **options)
    build_recipe(directory)
    spawn_toolkit("wheel", "built", "--no-consumers", **options)
    spawn_toolkit("publish", "built", "wheels", "--no-consumers", **options)
    spawn_toolkit("install", "--channel=./site", "--prefix=env", "--no-proof", **options)
    return directory
