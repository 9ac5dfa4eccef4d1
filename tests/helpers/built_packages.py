"""Helpers for tests on packages that a builder made."""

import json
import tempfile
from pathlib import Path

from rattler.package_streaming import extract

from helpers.commands import run_command
from toolkit.builder.compile_cache import create_launcher_env
from toolkit.conda import environments, tools
from toolkit.conda.public_channel import CONDA_FORGE
from toolkit.core.context import Context

LIBRARY_PATH = "lib/libdnnl.so.3.7"  # in the packages of `source_channel`


def find_package(channel, name, variant):
    (path,) = (channel / "linux-64").glob(f"{name}-[0-9]*-{variant}_*.conda")
    return path


def extract_package(package_path, parent_directory):
    directory = Path(tempfile.mkdtemp(dir=parent_directory))
    extract(package_path, directory)
    return directory


def read_library(channel, variant, temp_directory):
    """Return the bytes of libdnnl in the channel's 3.7.2 package of `variant`."""
    package_path = find_package(channel, "libonednn", variant)
    return (extract_package(package_path, temp_directory) / LIBRARY_PATH).read_bytes()


def read_info_json(package_directory, name):
    path = package_directory / "info" / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else None


def create_environment(prefix, channel, *specs, platform=None):
    with Context() as context:
        environments.create_environment(context, prefix, specs, [channel, CONDA_FORGE], platform)
    return prefix


def replace_file(path, content):
    """Installed files are hard links into the package cache, so they must not be overwritten."""
    path.unlink()
    path.write_bytes(content)


def replace_text(path, old_text, new_text):
    assert old_text.encode() in path.read_bytes()
    replace_file(path, path.read_bytes().replace(old_text.encode(), new_text.encode()))


def run_rattler_build(recipe, output_directory, *channels, check=True, flags=()):
    """Run the builder as a user does. Only the compile cache comes from the toolkit."""
    with Context() as context:
        executable = tools.ensure_executable(context, "rattler-build")
        env = tools.get_subprocess_env(context, executable)
        env |= create_launcher_env(context, None, output_directory.parent)
    env["RATTLER_CACHE_DIR"] = environments.get_rattler_cache_directory()
    args = ["build", "-r", recipe, "--output-dir", output_directory, *flags]
    args += ["--package-format=conda:1", "--log-style=plain", "--wrap-log-lines=false"]
    if "-m" not in flags:  # the variant file of a feedstock's CI job names its own channels
        args += [f"--channel={channel}" for channel in (*channels, CONDA_FORGE)]
    return run_command(executable, *args, env=env, check=check)
