import shutil
import sys

from helpers.commands import run_command
from helpers.host_compiler import HOST_COMPILER, requires_host_compiler

from toolkit.recipe.directory import write_files
from toolkit.recipe.renderer import render_post_build_tests


@requires_host_compiler
def test_missing_or_broken_host_compiler_is_not_used(tmp_path):
    write_files(tmp_path, render_post_build_tests([]))
    script = "import sys, host_compiler; print(host_compiler.find_host_compiler(sys.argv[1]))"

    def find_compiler():
        command = sys.executable, "-B", "-c", script, tmp_path
        return run_command(*command, cwd=tmp_path / "tests").stdout.strip()

    assert find_compiler() == "None"
    (tmp_path / "c++").symlink_to(shutil.which("false"))
    assert find_compiler() == "None"
    (tmp_path / "g++").symlink_to(HOST_COMPILER)
    assert find_compiler() == str(tmp_path / "g++")
