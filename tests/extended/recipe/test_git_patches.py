"""In both builders, the output of `git format-patch` gives the committed tree."""

import pytest
from helpers.commands import run_toolkit
from helpers.git_patches import ALL_COMMITS, create_source, format_patch, read_tree


@pytest.mark.parametrize("builder", ["rattler-build", "conda-build"])
def test_builder_configures_committed_tree(tmp_path, builder):
    """The stub's CMakeLists.txt copies the tree that it is given, and stops the build."""
    source = create_source(tmp_path / "source")
    capture = f'file(COPY src DESTINATION "{tmp_path}/captured")\nmessage(FATAL_ERROR captured)\n'
    cmake_lists = source / "CMakeLists.txt"
    cmake_lists.write_text(cmake_lists.read_text().replace("project(", f"{capture}project("))
    patch, expected = format_patch(source, ALL_COMMITS)
    flags = f"--builder={builder}", "--no-fast-build", "--patch", patch
    result = run_toolkit("build", "--source", source, *flags, cwd=tmp_path, exit_code=3)
    assert read_tree(tmp_path / "captured") == expected, result.stderr
