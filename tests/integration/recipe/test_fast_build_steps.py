"""The fast build's steps, run through CMake on a small source with oneDNN's layout."""

import json
import re
import shutil
import sys

import pytest
from helpers.commands import run_command

from toolkit.builder.progress_estimate import ProgressEstimator
from toolkit.conda import tools
from toolkit.consumers.post_build import create_compiler_env
from toolkit.recipe.directory import write_files
from toolkit.recipe.scripts import FILES_DIRECTORY

SOURCE_FILES = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.21)
        set(CMAKE_CXX_COMPILER_FORCED ON)  # skips the slow compiler checks
        project(oneDNN CXX)
        set(CMAKE_POSITION_INDEPENDENT_CODE ON)
        file(WRITE ${PROJECT_BINARY_DIR}/include/oneapi/dnnl/dnnl_config.h "")
        add_subdirectory(src)""",
    "src/CMakeLists.txt": """
        include_directories(${CMAKE_CURRENT_SOURCE_DIR})
        file(GLOB files cpu/*.cpp)
        add_library(dnnl_cpu OBJECT ${files})
        set_source_files_properties(cpu/flagged.cpp PROPERTIES COMPILE_DEFINITIONS VALUE=4)
        add_library(dnnl SHARED $<TARGET_OBJECTS:dnnl_cpu>)""",
    "src/cpu/a.cpp": "int a() { return 1; }",
    "src/cpu/b.cpp": "int b() { return 2; }",
    "src/cpu/a_list.cpp": "int listed() { return 3; }",
    "src/cpu/flagged.cpp": "int flagged() { return VALUE; }",
    "tests/benchdnn/inputs/conv/test_conv_smoke": "",
    "tests/benchdnn/benchdnn.cpp": """
        #include <stdio.h>
        int a(), b(), listed(), flagged();
        int main() {
            bool failed = a() + b() + listed() + flagged() != 10;
            if (failed) puts("0:FAILED __REPRO: --conv ic1");
            printf("tests:1 passed:%d unimplemented:0 failed:%d\\n", !failed, failed);
            return failed;
        }""",
}
# It lists 500 cases, and skips three in four.
SKIPPING_BENCHDNN = """
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    int main(int argc, char **argv) {
        if (!strcmp(argv[2], "--mode=L")) {
            for (int n = 0; n < 500; ++n) printf("LISTED __REPRO: --mode=L --rnn l%d\\n", n);
            return 0;
        }
        int tests = 0, passed = 0;
        for (int i = 1; i < argc; ++i)
            if (argv[i][0] == 'l') {
                if (atoi(argv[i] + 1) % 4) printf("%d:SKIPPED\\n", tests);
                else ++passed;
                ++tests;
            }
        printf("tests:%d passed:%d failed:0\\n", tests, passed);
    }"""


class StubProject:
    """A copy of the recipe's scripts, a source directory, and a compile cache."""

    def __init__(self, context, root):
        self.recipe, self.source = root / "recipe", root / "source"
        self.build_directory = self.source / "build"
        shutil.copytree(FILES_DIRECTORY / "onednn", self.recipe)
        (root / "cache").mkdir()
        self.env = create_compiler_env(context) | {
            "CMAKE_CXX_COMPILER_LAUNCHER": tools.ensure_executable(context, "ccache"),
            "CCACHE_DIR": root / "cache",
        }

    def run_plan_step(self, overrides=(), spec=(), is_validated=False):
        """Run the steps before the compilation, and return their output. None deletes a file."""
        shutil.rmtree(self.source, ignore_errors=True)
        files = SOURCE_FILES | dict(overrides)
        write_files(self.source, {name: text for name, text in files.items() if text is not None})
        (self.recipe / "spec.json").write_text(json.dumps({"cmake_args": []} | dict(spec)))
        self.run(*self._get_step_command("hash-source"))
        hook_flag = f"-DCMAKE_PROJECT_oneDNN_INCLUDE={self.recipe}/cmake/fast-build.cmake"
        self.run("cmake", "-GNinja", "-B", "build", "-DCMAKE_BUILD_TYPE=Release", hook_flag)
        if is_validated:
            entry = {"platforms": [(self.build_directory / "fast-build-platform.txt").read_text()]}
            sources = {(self.build_directory / "source.sha256").read_text(): entry}
            (self.recipe / "fast_build/validated_sources.json").write_text(json.dumps(sources))
        return self.run(*self._get_step_command("plan-units")).stdout

    def build(self, *args, check=True, **options):
        """Run all steps as build.sh does. Return their output, and the exit code of a failure."""
        output = self.run_plan_step(*args, **options)
        for command in ("ninja", "-C", "build"), self._get_step_command("smoke-test"):
            result = self.run(*command, check=check)
            output += result.stdout + result.stderr
            if result.exit_code:
                return f"{output}exit {result.exit_code}"
        return output

    def run(self, *command, check=True):
        return run_command(*command, cwd=self.source, env=self.env, check=check)

    def list_unit_members(self):
        paths = self.build_directory.glob("units/*cpu*")
        return sorted(re.findall(r'"cpu/(\w+)\.cpp"', path.read_text()) for path in paths)

    def _get_step_command(self, step):
        return sys.executable, "-BS", self.recipe / "fast_build/main.py", step, "build"


@pytest.fixture
def project(context, tmp_path):
    return StubProject(context, tmp_path)


def test_new_source_gets_unity_build_and_one_smoke_test(project):
    output = project.build()
    assert "1 benchdnn cases passed" in output
    assert re.search(r"Compiled \S+ in [\d.]+ s and [1-9]\d+ MB", output)
    assert project.list_unit_members() == [["a", "b"], ["a_list"], ["flagged"]]
    rules = (project.build_directory / "build.ninja").read_text()
    link_inputs = re.search(r"CXX_SHARED_LIBRARY_LINKER\S+ ([^|\n]*)", rules)[1].split()
    assert ["/O1-lists-" in path for path in link_inputs] == [False, False, True]

    estimator = ProgressEstimator(cpu_count=2)
    statuses = [estimator.parse_line(line, index) for index, line in enumerate(output.splitlines())]
    *_, status_before_test, last_status = filter(None, statuses)
    assert re.fullmatch(r"compiling, \d\d% done, about \d+ s left", status_before_test)
    assert last_status == "packing and testing"

    second_output = project.build()
    assert "have been tested before" in second_output
    assert "Tested conv" not in second_output


def test_driver_without_smoke_set_runs_sample_of_unskipped_cases(project):
    test_sets = {"conv/test_conv_smoke": None, "rnn/test_lstm_ci": "", "self/test_self_smoke": ""}
    overrides = {f"tests/benchdnn/inputs/{name}": text for name, text in test_sets.items()}
    output = project.build(overrides | {"tests/benchdnn/benchdnn.cpp": SKIPPING_BENCHDNN})
    assert "100 benchdnn cases passed in 1 drivers" in output


def test_incorrect_result_stops_every_build(project):
    for _ in range(2):
        output = project.build({"src/cpu/b.cpp": "int b() { return 3; }"}, check=False)
        assert re.search(r"FAILED benchdnn conv: .*--conv ic1.*--no-fast-build.*\nexit 1", output)


def test_benchdnn_without_cases_fails(project):
    output = project.build({"tests/benchdnn/benchdnn.cpp": "int main() {}"}, check=False)
    assert "FAILED benchdnn conv" in output


def test_source_without_benchdnn_disables_fast_build(project):
    output = project.build({name: None for name in SOURCE_FILES if name.startswith("tests/")})
    assert "Fast build disabled" in output
    assert "cpu/a.cpp.o" in output
    assert not project.list_unit_members()


def test_validated_source_skips_smoke_test_until_changed(project):
    assert "benchdnn" not in project.build(is_validated=True)
    assert "cases passed" in project.build({"src/cpu/a.cpp": "int a() { return 1; }  // patched"})


def test_failing_unit_falls_back_to_separate_files(project):
    label = 'asm("unique_label: .byte 0");\n'  # the assembler rejects a second one
    paths = "src/cpu/a.cpp", "src/cpu/b.cpp"
    output = project.build({path: label + SOURCE_FILES[path] for path in paths})
    assert "does not compile; compiling its 2 files separately" in output
    assert "cases passed" in output
    assert "src/cpu/b.cpp" in project.run("ninja", "-C", "build", "-t", "deps").stdout

    output = project.build({"src/cpu/b.cpp": "int b() { return missing; }"}, check=False)
    assert re.search(r"cpu/b\.cpp:1:\d+: error: .missing", output)
    assert output.endswith("exit 1")


def test_patch_growth_moves_no_file_to_another_unit(project):
    padding = f"// {'x' * 480_000}\n"
    overrides = {"src/cpu/a.cpp": padding + SOURCE_FILES["src/cpu/a.cpp"]}
    project.build(overrides)
    assert ["a", "b"] not in project.list_unit_members()
    project.build(overrides, {"patch_growth": {"src/cpu/a.cpp": len(padding)}})
    assert ["a", "b"] in project.list_unit_members()
