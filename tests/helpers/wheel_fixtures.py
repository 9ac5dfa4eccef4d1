"""One set of wheels of real oneDNN for the whole run."""

import shutil
import sys

import pytest

from helpers.commands import run_command
from helpers.wheels import VirtualEnvironment, run_wheel


@pytest.fixture(scope="session")
def wheel_directory(source_channel, tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheels")
    run_wheel(source_channel, output=directory)
    return directory


@pytest.fixture(scope="session")
def dependency_directory(tmp_path_factory):
    """The wheels of other projects that the extras and the test extension require."""
    directory = tmp_path_factory.mktemp("dependencies")
    command = sys.executable, "-m", "pip", "download", "-q", "--only-binary=:all:", "-d", directory
    run_command(*command, "intel-openmp", "scipy-openblas32", "scikit-build-core")
    return directory


@pytest.fixture
def create_venv(wheel_directory, dependency_directory, tmp_path):
    yield lambda installer, name="env": VirtualEnvironment(
        tmp_path / name, installer, [wheel_directory, dependency_directory]
    )
    shutil.rmtree(tmp_path)  # each environment takes hundreds of MB
