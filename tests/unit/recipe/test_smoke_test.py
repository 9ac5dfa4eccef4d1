"""Which results of benchdnn stop a build. A shell script replaces benchdnn."""

import pytest

from toolkit.recipe.directory import write_files
from toolkit.recipe.files.onednn.fast_build import smoke_test

UNIMPLEMENTED_LINE = "0:UNIMPLEMENTED __REPRO: one"
TEST_SETS = (
    "matmul/test_matmul_smoke",
    "matmul/test_matmul_ci",
    "pool/test_pool_smoke",
    "graph/test_graph_smoke",
)


@pytest.fixture
def source(tmp_path):
    """A directory that is both the source and the build directory."""
    write_files(tmp_path / smoke_test.INPUTS_DIRECTORY, dict.fromkeys(TEST_SETS, ""))
    write_files(tmp_path, {"include/oneapi/dnnl/dnnl_config.h": "#define ONEDNN_BUILD_GRAPH"})
    return tmp_path


def run_drivers(source, script, is_partial_library=False, is_arm=False):
    executable = source / smoke_test.BENCHDNN_EXECUTABLE
    executable.write_text(f"#!/bin/sh\n{script}")
    executable.chmod(0o755)
    return smoke_test.run_drivers(
        source, source, is_partial_library=is_partial_library, is_arm=is_arm
    )


def create_failing_script(driver, *lines, failed_count=1):
    """The script passes one case of each driver, and also prints `lines` for `driver`."""
    summary = f"tests:{failed_count + 1} passed:1 unimplemented:1 failed:{failed_count}"
    commands = "".join(f"echo '{line}'\n" for line in (*lines, summary))
    return f"[ $1 = --{driver} ] || exec echo tests:1 passed:1 failed:0\n{commands}exit 1"


def test_arm_allows_unimplemented_case_only_in_graph_driver(source):
    script = create_failing_script("graph", UNIMPLEMENTED_LINE)
    assert run_drivers(source, script, is_arm=True).startswith("3 benchdnn cases passed")
    with pytest.raises(SystemExit, match=r"graph: .*UNIMPLEMENTED"):
        run_drivers(source, script)
    with pytest.raises(SystemExit, match=r"pool: .*UNIMPLEMENTED"):
        run_drivers(source, create_failing_script("pool", UNIMPLEMENTED_LINE), is_arm=True)


def test_partial_library_allows_any_unimplemented_case(source):
    script = create_failing_script("pool", UNIMPLEMENTED_LINE)
    assert run_drivers(source, script, is_partial_library=True).startswith("3 benchdnn cases")


@pytest.mark.parametrize("status", ["FAILED (errors:1 total:8)", "INVALID_ARGUMENTS"])
def test_repeated_unimplemented_line_does_not_hide_failure(source, status):
    lines = UNIMPLEMENTED_LINE, f"1:{status} __REPRO: two", UNIMPLEMENTED_LINE
    script = create_failing_script("graph", *lines, failed_count=2)
    with pytest.raises(SystemExit, match="FAILED benchdnn graph"):
        run_drivers(source, script, is_partial_library=True, is_arm=True)


def test_emulated_matmul_uses_ci_set(source, monkeypatch):
    def list_set_names():
        test_sets = smoke_test.find_test_sets(source)
        return [path.name for driver in ("matmul", "pool") for path in test_sets[driver]]

    assert list_set_names() == ["test_matmul_smoke", "test_pool_smoke"]
    monkeypatch.setenv("CROSSCOMPILING_EMULATOR", "qemu")
    assert list_set_names() == ["test_matmul_ci", "test_pool_smoke"]


def test_timeout_error_names_driver(source, monkeypatch):
    monkeypatch.setattr(smoke_test, "TIMEOUT_SECONDS", 0.1)
    with pytest.raises(SystemExit, match=r"FAILED benchdnn graph: timed out after 0\.1 s"):
        run_drivers(source, "exec sleep 30")
