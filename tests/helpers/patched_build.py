"""Fixtures for a build of 3.7.2 with a patch and a CMake option."""

import pytest

from helpers.commands import run_toolkit
from helpers.onednn_sources import write_patch

# This option affects only the link, so the compile cache has all the objects.
LINKER_ARG = "-DCMAKE_SHARED_LINKER_FLAGS=-Wl,-z,nodelete"


@pytest.fixture(scope="module")
def readme_patch(onednn_source, tmp_path_factory):
    """It changes no code. After a change to the code, a build runs benchdnn for many minutes."""
    change = "README.binary.in", "oneAPI Deep Neural", "Acme's Deep Neural"
    return write_patch(tmp_path_factory.mktemp("patch"), onednn_source, *change)


@pytest.fixture(scope="module")
def patched_channel(source_channel, onednn_source, readme_patch, tmp_path_factory):
    channel = tmp_path_factory.mktemp("patched")
    flags = "--source", onednn_source, "--patch", readme_patch, "--build-number=123456"
    run_toolkit("build", *flags, f"--cmake-arg={LINKER_ARG}", "-o", channel)
    return channel
