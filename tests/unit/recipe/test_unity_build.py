"""A unity build preserves the meaning of each source file."""

import importlib
import json
import shlex

import pytest
from helpers.commands import run_command
from helpers.unity_conflict_cases import CASES
from hypothesis import given, settings
from hypothesis import strategies as st

from toolkit.recipe.scripts import FILES_DIRECTORY

COMPILER_COMMAND = "g++", "-std=c++11", "-O3", "-w"
MAIN_SOURCE = """
int a(), b();
extern "C" int printf(const char *, ...);
int main() { int first = a(); printf("%d %d", first, b()); }
"""
EXPECTED_OUTPUT = "1 2"
DECLARATION_TEMPLATES = [
    "static int {}(int x) {{ return x < 1 ? '}}' : x; }}",
    "template <typename T, bool B = (1 < 2)> inline T {}(T = T{{}}) noexcept {{ return {{}}; }}",
    "__attribute__((unused)) static const char *{}[2] = {{0, 0}};",
    "std::map<int, std::vector<int>> {}(3);",
    "struct {} final : public base<int, 2>, other {{ int member; }};",
    "typedef struct {{ int member; }} {};",
    "typedef void (*{})(int);",
    "enum kind_{0} : int {{ first_{0} = f(1, 2), {0} }};",
    "using {} = pair<int, int>;",
    "using other::{};",
    "int unrelated_{0} = 1, {0} = 2;",
    "auto {} = [](int x) {{ return x; }};",
    "auto {}(int x) -> decltype(x) {{ return x; }}",
    'extern "" {{ void {}(); }}',
]


@pytest.fixture(scope="module", autouse=True)
def _importable_scripts():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.syspath_prepend(FILES_DIRECTORY / "onednn/fast_build")
        monkeypatch.setattr("sys.dont_write_bytecode", True)
        monkeypatch.setenv("CPU_COUNT", "1")
        yield


@pytest.fixture(scope="module")
def main_object(tmp_path_factory):
    directory = tmp_path_factory.mktemp("main")
    (directory / "main.cpp").write_text(MAIN_SOURCE)
    run_command(*COMPILER_COMMAND, "-c", "main.cpp", cwd=directory)
    return directory / "main.o"


def write_sources(root, files):
    """Write `files` to `root`/src/cpu, and return the paths of the .cpp files."""
    directory = root / "src/cpu"
    directory.mkdir(parents=True)
    for name, text in files.items():
        include = '#include "shared.hpp"\n' * ("shared.hpp" in files and name.endswith(".cpp"))
        (directory / name).write_text(f"{include}{text}\n")
    return sorted(directory.glob("*.cpp"))


def plan_units(root, source_paths, *flags):
    """Write the unity files to `root`/units, and return the planned units."""
    command = shlex.join([*COMPILER_COMMAND, *flags, f"-I{root / 'src'}"])
    entries = [
        {"file": str(path), "command": f"{command} -o CMakeFiles/cpu.dir/{path.name}.o -c {path}"}
        for path in source_paths
    ]
    (root / "compile_commands.json").write_text(json.dumps(entries))
    unity = importlib.import_module("unity")
    planner = unity.UnityPlanner(root / "src", root, "", {}, with_benchdnn=False)
    units = planner.plan_units()
    planner.write(units)
    return units


def compile_and_run(root, main_object, source_paths):
    """Return the executable's output, or None if it does not compile.

    Linking with gcc saves the time to read libstdc++, which no case needs.
    """
    args = f"-I{root / 'src'}", main_object, *source_paths, "-o", root / "executable"
    if run_command("gcc", *COMPILER_COMMAND[1:], *args, check=False).exit_code:
        return None
    return run_command(root / "executable").stdout


@pytest.mark.parametrize("case", CASES)
def test_unity_build_preserves_output_despite_conflict(main_object, tmp_path, case):
    source_paths = write_sources(tmp_path, CASES[case])
    assert compile_and_run(tmp_path, main_object, source_paths) == EXPECTED_OUTPUT
    naive_unit = tmp_path / "naive.cpp"
    naive_unit.write_text("".join(f'#include "{path}"\n' for path in source_paths))
    assert compile_and_run(tmp_path, main_object, [naive_unit]) != EXPECTED_OUTPUT

    plan_units(tmp_path, source_paths)
    unit_paths = sorted((tmp_path / "units").iterdir())
    assert compile_and_run(tmp_path, main_object, unit_paths) == EXPECTED_OUTPUT


@pytest.mark.parametrize(
    "case",
    [
        "static overload",
        "same type name in unnamed namespaces",
        "macro defined in source",
        "macro undefined in source",
    ],
)
def test_internal_names_and_macros_do_not_split_unit(tmp_path, case):
    (unit,) = plan_units(tmp_path, write_sources(tmp_path, CASES[case]))
    assert [path for _, path in unit["members"]] == ["cpu/a.cpp", "cpu/b.cpp"]


@pytest.mark.parametrize(("architecture", "unit_count"), [("X64", 1), ("AARCH64", 3)])
def test_reorder_unit_size_depends_on_architecture(tmp_path, architecture, unit_count):
    directory = tmp_path / "src/cpu/reorder"
    directory.mkdir(parents=True)
    for name in "abc":
        (directory / f"{name}.cpp").write_text(f"int {name}; // {'x' * 16_000}\n")
    units = plan_units(tmp_path, sorted(directory.iterdir()), f"-DDNNL_{architecture}=1")
    assert len(units) == unit_count


def test_planner_separates_only_conflicting_files(tmp_path):
    compatible = {"c.cpp": "using namespace fast;\nint c(int f) { return f; }", "d.cpp": "int d;"}
    units = plan_units(tmp_path, write_sources(tmp_path, CASES["using-directive"] | compatible))
    members = sorted([path for _, path in unit["members"]] for unit in units)
    assert members == [["cpu/a.cpp", "cpu/c.cpp", "cpu/d.cpp"], ["cpu/b.cpp"]]


@settings(derandomize=True, database=None, max_examples=100, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(DECLARATION_TEMPLATES), st.sampled_from(["", "n", "n::m"])),
        max_size=8,
    )
)
def test_parser_finds_each_declaration_in_its_namespace(statements):
    file = importlib.import_module("preprocessor").SourceFile("a.cpp")
    expected = set()
    for index, (template, scope) in enumerate(statements):
        file.chunks.append(f"namespace {scope} {{\n{template.format(f'name{index}')}\n}}\n")
        expected.add((f"name{index}", scope))
    assert expected <= {(d.name, "::".join(d.scope)) for d in file.symbols.declarations}
    assert "member" not in file.symbols.names
