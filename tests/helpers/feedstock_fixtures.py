"""Fixtures for the feedstock tests of all tiers."""

import contextlib
import json
import os
from pathlib import Path

import pytest

from helpers.feedstocks import SmithyStub
from toolkit.conda import tools
from toolkit.core.context import Context


@contextlib.contextmanager
def use_smithy_stub(directory):
    stub = SmithyStub(directory)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("PATH", f"{stub.directory}{os.pathsep}{os.environ['PATH']}")
        yield stub


@pytest.fixture
def smithy_stub(tmp_path):
    """A stub of conda-smithy, first on PATH."""
    with use_smithy_stub(tmp_path / "smithy-stub") as stub:
        yield stub


@pytest.fixture(scope="session")
def conda_forge_recipe():
    """The recipe directory in conda-forge's package of onednn 3.13.4."""
    with Context() as context:
        prefix = tools.ensure_environment(context, "onednn 3.13.4 omp_*")
    (record_path,) = (prefix / "conda-meta").glob("onednn-*.json")
    return Path(json.loads(record_path.read_text())["extracted_package_dir"], "info", "recipe")
