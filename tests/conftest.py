"""Fixtures for all tiers. Each channel of real oneDNN is built once for the whole run."""

import os
import sys
from pathlib import Path

import pytest
from filelock import FileLock

pytest.register_assert_rewrite("helpers")

from helpers.commands import PROJECT_ROOT, run_command, spawn_toolkit  # noqa: E402

from toolkit.core.context import Context  # noqa: E402

# Together they cover each OpenMP runtime, each BLAS, and both MKLML libraries.
SOURCE_VARIANT_FLAGS = (
    ("--omp=gnu", "--blas=none,cblas,mklml"),
    ("--omp=intel", "--blas=none,mklml"),
    ("--omp=llvm", "--blas=none,mkl"),
)

# Every channel that is compiled from source depends on one of the two source fixtures.
EXCLUDED_FIXTURES_BY_TIER = {
    "unit": {"prebuilt_channel", "onednn_source", "onednn_2_source"},
    "integration": {"onednn_source", "onednn_2_source"},
}
CHANNEL_FIXTURES = {"prebuilt_channel", "source_channel", "quick_onednn_2_channel"}


def pytest_collection_modifyitems(items):
    for item in items:
        tier = item.path.relative_to(PROJECT_ROOT / "tests").parts[0]
        if names := EXCLUDED_FIXTURES_BY_TIER.get(tier, set()) & set(item.fixturenames):
            raise pytest.UsageError(f"{item.nodeid} uses {names}, which needs a later tier")
    schedule_channel_builds_first(items)


def schedule_channel_builds_first(items):
    """Sort `items` by file, so that one worker does not wait while the other builds a channel.

    One file for each channel comes first, then the files that need no channel, then the rest.
    """
    first_paths, dependent_paths = {}, set()
    for item in items:
        for name in CHANNEL_FIXTURES.intersection(item.fixturenames):
            first_paths.setdefault(name, item.path)
            dependent_paths.add(item.path)
    items.sort(
        key=lambda item: (item.path not in first_paths.values(), item.path in dependent_paths)
    )


@pytest.fixture(autouse=True)
def _unset_terminal_width(monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)  # xdist sets it, and output would be wrapped


@pytest.fixture
def context():
    with Context() as new_context:
        yield new_context


@pytest.fixture(scope="session")
def prebuilt_channel(tmp_path_factory):
    """The gomp, iomp5 and libomp packages of the newest release. Tests must not change it."""
    builds = [("--prebuilt", "--omp=gnu,intel,llvm")]
    return build_channel_once("TOOLKIT_TEST_PREBUILT", builds, tmp_path_factory)


@pytest.fixture(scope="session")
def onednn_source():
    return fetch_source("3.7.2")


@pytest.fixture(scope="session")
def source_channel(onednn_source, tmp_path_factory):
    """Optimized packages of 3.7.2. Tests must not change it."""
    builds = [(*flags, "--source", onednn_source) for flags in SOURCE_VARIANT_FLAGS]
    return build_channel_once("TOOLKIT_TEST_CHANNEL", builds, tmp_path_factory)


@pytest.fixture(scope="session")
def onednn_2_source():
    return fetch_source("2.6.3")


@pytest.fixture(scope="session")
def onednn_2_channel(onednn_2_source, tmp_path_factory):
    builds = [("--source", onednn_2_source)]
    return build_channel_once("TOOLKIT_TEST_ONEDNN_2", builds, tmp_path_factory)


@pytest.fixture(scope="session")
def quick_onednn_2_channel(onednn_2_source, tmp_path_factory):
    """It takes half the time and runs the same post-build tests, but cannot be published."""
    builds = [("--quick", "--source", onednn_2_source)]
    return build_channel_once("TOOLKIT_TEST_QUICK_ONEDNN_2", builds, tmp_path_factory)


@pytest.fixture(scope="session")
def arm_channel(onednn_source, tmp_path_factory):
    flags = "--platform=linux-aarch64", "--threading=omp,seq", "--blas=none,cblas"
    builds = [(*flags, "--source", onednn_source)]
    return build_channel_once("TOOLKIT_TEST_ARM", builds, tmp_path_factory)


def fetch_source(version):
    script_path = PROJECT_ROOT / "ci" / "onednn_source.py"
    return Path(run_command(sys.executable, script_path, version).stdout.strip())


def build_channel_once(variable, builds, tmp_path_factory):
    """Return one channel for all workers, unless the environment `variable` names a built one."""
    if existing_channel := os.environ.get(variable):
        return Path(existing_channel)
    run_directory = tmp_path_factory.getbasetemp()
    if os.environ.get("PYTEST_XDIST_WORKER"):
        run_directory = run_directory.parent
    directory = run_directory / variable.lower()
    success_marker, failure_marker = directory / "built", directory / "failed"
    with FileLock(directory / "channel.lock"):
        if not success_marker.exists():
            assert not failure_marker.exists(), "the build failed in another worker"
            failure_marker.touch()
            for flags in builds:
                spawn_toolkit("build", *flags, "-o", directory / "channel")
            failure_marker.rename(success_marker)
    return directory / "channel"
