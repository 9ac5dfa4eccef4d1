"""Fixtures for the tests of `toolkit install`. Import them with those of `channel_fixtures`."""

import shutil

import pytest

from helpers.commands import run_command
from helpers.installers import Micromamba, start_conda
from helpers.sample_channels import create_private_channel


@pytest.fixture(scope="session")
def private_channel(tmp_path_factory):
    """The directory of a channel with three variants. Tests must not modify it."""
    return create_private_channel(tmp_path_factory.mktemp("private"))


@pytest.fixture
def prefix(tmp_path):
    """The environment that the `installer` fixture creates."""
    return tmp_path / "env"


@pytest.fixture(scope="session")
def conda(tmp_path_factory):
    with start_conda(tmp_path_factory.mktemp("conda")) as client:
        yield client


@pytest.fixture(scope="session")
def micromamba(tmp_path_factory):
    return Micromamba(tmp_path_factory.mktemp("micromamba"))


class SmallDisk:
    def __init__(self, path):
        self.path = path

    def set_free_space(self, kilobytes):
        padding_file = self.path / "padding"
        padding_file.write_bytes(b"")
        padding_size = shutil.disk_usage(self.path).free - kilobytes * 1024
        padding_file.write_bytes(b"x" * max(padding_size, 0))


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 4 MB."""
    path = tmp_path / "disk"
    path.mkdir()
    if run_command("mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", path, check=False).exit_code:
        pytest.skip("mounting a file system requires root")
    yield SmallDisk(path)
    run_command("umount", "--lazy", path)
