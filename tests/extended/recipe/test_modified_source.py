"""The recipe on real source with injected name conflicts, and a recipe with an injected bug."""

import json
import re
import sys
from pathlib import Path

import pytest
from helpers.built_packages import replace_text, run_rattler_build
from helpers.commands import run_command, run_toolkit
from helpers.unity_build import RECIPE_DIRECTORY, SourceTree

HARDENING_FLAGS = "-fstack-protector-strong", "-fcf-protection=full", "-D_FORTIFY_SOURCE=2"
INJECTED_DECLARATIONS = {
    "common/lrn.cpp": "static int injected(int) { return 1; }",
    "common/sum.cpp": "static int injected(long) { return 2; }",
    "common/softmax.cpp": "namespace utils { int div_up(int, int) { return 0; } }",
}


def list_sources(entry):
    """Return the files under src/ that an entry of compile_commands.json compiles."""
    if "/source/src/" in entry["file"]:
        return [entry["file"].partition("/source/src/")[2]]
    return re.findall(r'"(.*\.cpp)"', Path(entry["file"]).read_text())


def test_unity_build_resolves_conflicts_and_includes_every_file(context, onednn_source, tmp_path):
    tree = SourceTree(context, onednn_source, tmp_path)
    for name, declaration in INJECTED_DECLARATIONS.items():
        with (tree.source_directory / "src" / name).open("a") as file:
            file.write(f"\nnamespace dnnl {{ namespace impl {{ {declaration} }} }}\n")
    replace_text(tree.source_directory / "CMakeLists.txt", '"3.7.2"', '"3.8.0"')
    original_entries = tree.configure()
    for step in "hash-source", "plan-units":
        script = RECIPE_DIRECTORY / "fast_build/main.py"
        command = sys.executable, "-B", script, step, tree.build_directory
        run_command(*command, cwd=tree.source_directory, env=tree.env)
    entries = tree.read_compile_commands()

    assert len(entries) < len(original_entries) / 5
    expected_sources = sorted(name for entry in original_entries for name in list_sources(entry))
    assert sorted(name for entry in entries for name in list_sources(entry)) == expected_sources
    assert all(flag in entry["command"] for entry in entries for flag in HARDENING_FLAGS)
    units = {name: Path(entry["file"]) for entry in entries for name in list_sources(entry)}
    assert units["common/lrn.cpp"] == units["common/sum.cpp"]
    assert units["common/lrn.cpp"].read_text().count("#define injected injected_in_") == 2
    assert units["common/softmax.cpp"] != units["common/memory_desc_wrapper.cpp"]
    dry_run = run_command("ninja", "-C", tree.build_directory, "-n", env=tree.env)
    assert "proof_benchdnn" in dry_run.stdout


@pytest.mark.usefixtures("source_channel")  # it fills the compile cache
def test_build_fails_if_blas_option_has_no_effect(onednn_source, tmp_path):
    flags = "--blas=cblas", "--format=rattler", "--source", onednn_source
    run_toolkit("gen-recipe", *flags, "-o", tmp_path)
    recipe = tmp_path / "rattler/onednn-gomp-cblas"
    hook_path = recipe / "cmake/variant.cmake"
    replace_text(hook_path, "blas_vendor blas_defines link", "link")
    replace_text(hook_path, "foreach(key", "set(variant_blas_vendor NONE)\nforeach(key")
    assert json.loads((recipe / "tests/facts.json").read_text())["gomp_cblas"]["blas_library"]
    result = run_rattler_build(recipe, tmp_path / "out", check=False)
    assert result.exit_code
    output = result.stdout + result.stderr
    assert "never called cblas_sgemm: the CMake option had no effect" in output
