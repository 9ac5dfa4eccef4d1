"""Build the toolkit's distributions, and test an installation outside the checkout."""

import sys

from helpers.commands import PROJECT_ROOT, run_command
from toolkit.conda import tools

OLDEST_PYTHON, NEWEST_PYTHON = "3.11", "3.14"
COMMAND_MODULES = (
    "builder.pipeline",
    "wheels.pipeline",
    "channel.publish.pipeline",
    "install.installer",
    "feedstock.init",
)


def build_distributions(directory):
    """Return a pip requirement for each format: `wheel`, `sdist` and `git`."""
    run_command(sys.executable, "-m", "build", PROJECT_ROOT, "-o", directory)
    (wheel_path,), (sdist_path,) = directory.glob("*.whl"), directory.glob("*.tar.gz")
    return {"wheel": wheel_path, "sdist": sdist_path, "git": f"git+{PROJECT_ROOT.as_uri()}"}


def assert_base_install_works(context, requirement, python_version, directory):
    """Install `requirement` with no extras into a new virtual environment, and run it."""
    python = tools.ensure_environment(context, f"python {python_version}.*") / "bin/python"
    prefix = directory / "env"
    run_command(python, "-m", "venv", "--without-pip", prefix)
    pip_command = sys.executable, "-m", "pip", "--python", prefix / "bin/python"
    run_command(*pip_command, "install", "--no-compile", requirement)

    def run_installed_toolkit(*args, env=None):
        return run_command(prefix / "bin/toolkit", *args, cwd=directory, env=env).stdout

    run_installed_toolkit("gen-recipe", "--all", "--check", "-o", PROJECT_ROOT / "recipes")
    assert "wrote" in run_installed_toolkit("gen-recipe", "--omp=gnu")
    activated_env = {"VIRTUAL_ENV": prefix, "CONDA_PREFIX": ""}
    assert "virtual environment" in run_installed_toolkit("doctor", env=activated_env)
    # Each command must be importable with the base dependencies alone.
    script = ";".join(f"import toolkit.{module}" for module in COMMAND_MODULES)
    run_command(prefix / "bin/python", "-c", script, cwd=directory)
