"""Test bodies that the integration tier runs on cheap cases, and the extended tier on the rest."""

import re
import shutil
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from helpers.commands import run_command, run_toolkit, spawn_toolkit
from helpers.feedstocks import (
    NEW_SHA256,
    OLD_SHA256,
    RECIPE_FILES,
    RENDERED_FILE,
    capture_state,
    commit_all,
    create_conda_forge_feedstock,
    create_unrendered_feedstock,
    install_git_hook,
    read_files,
    render_packages,
    run_bump,
    run_git,
    run_init,
)

# By stage of a commit: the git hook, and the condition on which it sends a signal.
COMMIT_STAGES = {
    "staged": ("pre-commit", "true"),
    "ref locked": ("reference-transaction", '[ "$1" = prepared ]'),
    "ref updated": ("reference-transaction", '[ "$1" = committed ]'),
    "committed": ("post-commit", "true"),
}
# In a git hook: the hook's parent is git, and git's parent is the toolkit.
TOOLKIT_PID = '"$(cut -d" " -f4 /proc/$PPID/stat)"'
# Runs the command line, and sends itself SIGKILL just before its Nth change to the feedstock.
_KILL_SCRIPT = """
import os, runpy, signal, sys
remaining_count, root = int(sys.argv.pop(1)), sys.argv[3]
def count_change(event, args):
    global remaining_count
    if event in ("os.rename", "os.remove") and str(args[0]).startswith(root):
        if event == "os.rename" or not str(args[0]).endswith(".part"):
            remaining_count -= 1
            if not remaining_count:
                os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count_change)
runpy.run_module("toolkit", run_name="__main__")
"""

_LINUX_VARIANTS = {"gomp_noblas", "gomp_cblas", "libomp_noblas", "libomp_cblas", "seq_noblas"}
_MACOS_VARIANTS = {"libomp_noblas", "libomp_cblas", "tbb_noblas", "seq_noblas"}
FULL_PROFILE_JOBS = {
    "linux-64": _LINUX_VARIANTS | {"libomp_mkl", "tbb_noblas", "threadpool_noblas"},
    "linux-aarch64": _LINUX_VARIANTS,
    "linux-ppc64le": _LINUX_VARIANTS,
    "osx-64": _MACOS_VARIANTS | {"threadpool_noblas"},
    "osx-arm64": _MACOS_VARIANTS,
    "win-64": {"libomp_noblas", "vcomp_noblas", "tbb_noblas", "threadpool_noblas", "seq_noblas"},
}
_RUNTIME_PINS = {
    ("linux", "gomp"): {"_openmp_mutex * *_gnu", "libgomp"},
    ("linux", "libomp"): {"_openmp_mutex * *_llvm", "llvm-openmp"},
    ("osx", "libomp"): {"llvm-openmp"},
    ("win", "libomp"): {"llvm-openmp"},
    ("win", "vcomp"): {"vcomp14"},
}


def assert_bump_changes_three_lines(root, recipe_format, *extra_flags):
    """Bump a feedstock that has manual edits and CRLF line endings."""
    recipe_name = RECIPE_FILES[recipe_format]
    flags = "--platform=win-64", "--build-number=4", "--maintainer=alice"
    run_init(root, f"--format={recipe_format}", *flags, *extra_flags)
    text = "# Zoë: 3.7.2 needs the patch.   \n" + (root / recipe_name).read_text()
    text = text.replace(
        OLD_SHA256, f"{OLD_SHA256}  # checked for 3.7.2\n  patches:\n    - fix.patch"
    )
    text = re.sub(r"( +)- ninja\n", r"\g<0>\1- zlib >=1.3.7.2  # custom\n", text, count=1)
    (root / recipe_name).write_text(text)
    (root / "recipe" / "fix.patch").write_text("--- a/x\n+++ b/x\n@@ -1 +1 @@\n-3.7.2\n+y\n")
    for name, content in read_files(root).items():
        (root / name).write_bytes(content.replace(b"\n", b"\r\n"))
    old_files = read_files(root)

    run_bump(root, "--onednn", "3.13.4", *extra_flags)

    new_files = read_files(root)
    old_lines, new_lines = (files.pop(recipe_name).split(b"\n") for files in (old_files, new_files))
    assert new_files == old_files
    changed_lines = [
        new.decode() for old, new in zip(old_lines, new_lines, strict=True) if old != new
    ]
    expected_variables = {
        "rattler": ['  version: "3.13.4"\r', "  build: 0\r"],
        "conda": ['{% set version = "3.13.4" %}\r', "{% set build = 0 %}\r"],
    }[recipe_format]
    assert changed_lines == [*expected_variables, f"  sha256: {NEW_SHA256}  # checked for 3.7.2\r"]
    bumped_state = capture_state(root)
    assert "Nothing to change" in run_bump(root, "--onednn", "v3.13.4").stdout
    assert capture_state(root) == bumped_state


def install_signal_hook(git_directory, stage, signal_name):
    """Install a hook that removes itself and signals the toolkit at a stage of a commit."""
    hook_name, condition = COMMIT_STAGES[stage]
    script = f'{condition} || exit 0\nrm -f "$0"\nkill -{signal_name} {TOOLKIT_PID}\nexec sleep 60'
    install_git_hook(git_directory, hook_name, script)


def assert_rerun_completes_interrupted_commit(root, stage, signal_name):
    create_unrendered_feedstock(root)
    original_state = capture_state(root)
    install_signal_hook(root / ".git", stage, signal_name)
    args = "feedstock", "bump", root, "--onednn=3.13.4", "--commit", "--no-lint"
    spawn_toolkit(*args, exit_code=130 if signal_name == "TERM" else -9)
    if stage in ("ref updated", "committed"):
        assert not run_git(root, "--no-optional-locks", "status", "--porcelain")
    elif signal_name == "TERM":
        assert capture_state(root) == original_state
    run_toolkit(*args)
    assert not run_git(root, "status", "--porcelain")
    assert run_git(root, "rev-list", "--count", "HEAD") == "2\n"
    assert NEW_SHA256 in run_git(root, "show", "HEAD:recipe/meta.yaml")


def kill_before_change(change_number, *args):
    """Run the toolkit with `args`, and kill it before its Nth change to the feedstock."""
    result = run_command(sys.executable, "-c", _KILL_SCRIPT, change_number, *args, check=False)
    assert result.exit_code == -9


def assert_rerun_completes_killed_command(directory, command_args, change_numbers):
    template = create_unrendered_feedstock(directory / "feedstock")
    (template / RENDERED_FILE).write_text("old\n")
    (template / ".ci_support").mkdir()
    (template / ".ci_support/linux_64_custom.yaml").write_text("old")
    commit_all(template)

    def copy_feedstock(name):
        root = shutil.copytree(template, directory / name)
        return root, ["feedstock", command_args[0], root, *command_args[1:], "--no-lint"]

    reference_root, args = copy_feedstock("reference")
    run_toolkit(*args)
    for change_number in change_numbers:
        root, args = copy_feedstock(f"killed-{change_number}")
        kill_before_change(change_number, *args)
        assert "Committed as" in run_toolkit(*args).stdout
        assert read_files(root) == read_files(reference_root)
        assert not run_git(root, "status", "--porcelain")


@dataclass
class Migration:
    """conda-forge's feedstock after `init` has replaced its recipe."""

    root: Path
    result: dict
    old_packages: list
    new_packages: list


def migrate_conda_forge_feedstock(conda_forge_recipe, directory, recipe_format):
    root = create_conda_forge_feedstock(conda_forge_recipe, directory / "onednn-feedstock")
    old_packages = render_packages(root)
    result = run_init(root, f"--format={recipe_format}", "--json").json
    return Migration(root, result, old_packages, render_packages(root))


def _list_names_by_platform(outputs):
    names = defaultdict(list)
    for output in sorted(outputs, key=lambda output: output.name):
        names[output.platform].append(output.name)
    return dict(names)


def assert_migration_preserves_packages(migration):
    assert (migration.result["profile"], migration.result["findings"]) == ("conda-forge", [])
    assert "libomp_noblas" not in migration.result["left_out"]
    new_names = _list_names_by_platform(migration.new_packages)
    assert new_names == _list_names_by_platform(migration.old_packages)
    assert "onednn-dpcpp" in new_names["linux-64"]


def assert_migrated_recipe_is_minimal(migration):
    """It is short, and has none of the full profile's features for private channels."""
    text = b"".join(read_files(migration.root / "recipe").values()).decode()
    assert text.count("\n") < 400
    assert not re.search("ccache|launcher|pytorch|static-libstdc|fast.build|1000000", text, re.I)
    for output in migration.new_packages:
        assert not output.constrains
        if output.name == "onednn":
            assert "ctest" in output.script.text
            assert "ctest --test-dir consumers" in "".join(output.test_commands)
            runtime = output.variant["onednn_runtime"]
            assert output.run_exports == (f"onednn >=3.13.4,<4.0a0 {runtime}_*",)
            assert ("_openmp_mutex * *_llvm" in output.run) == (
                runtime == "libomp" and output.platform.startswith("linux")
            )


def assert_migration_reports_behavior_changes(migration):
    sentences = migration.result["behaviour"]
    text = "\n".join(sentences)
    for expected in (
        "The omp builds on Linux now depend on `_openmp_mutex * *_llvm` and `llvm-openmp`",
        "a spec with `omp_*` matches only older builds",
        "a spec with `dpcpp_*` matches only older builds",
        "All builds now name their runtime in `run_exports`",
        "`include/mkldnn`",
    ):
        assert expected in text
    assert not re.search("glibc|no longer (produce|run)|compiler", text)
    assert f"- {sentences[0]}" in run_git(migration.root, "log", "-1", "--format=%b")


def assert_migration_is_idempotent_and_bumpable(migration):
    old_state = capture_state(migration.root)
    assert run_init(migration.root, "--no-lint", "--json").json["changes"] == {}
    assert capture_state(migration.root) == old_state
    flags = "--onednn=3.99", f"--sha256={'a' * 64}", "--dry-run", "--no-lint", "--json"
    assert len(run_bump(migration.root, *flags).json["changes"]) == 1


def init_full_profile(directory, recipe_format, *flags):
    """Create a feedstock for all six platforms. Return its root and the result of `init`."""
    root = directory / "onednn-feedstock"
    flags = "--maintainer=alice", f"--format={recipe_format}", "--profile=full", *flags
    return root, run_init(root, *flags)


def assert_intel_variants_are_excluded(init_result):
    for name in "gomp_mklml", "iomp5_noblas", "iomp5_cblas", "iomp5_mklml":
        assert f"excluded {name}: it requires the toolkit's" in init_result.stdout


def assert_outputs_have_runtime_pins_and_tests(root):
    packages = render_packages(root)
    assert len(packages) == 3 * sum(map(len, FULL_PROFILE_JOBS.values()))
    for output in packages:
        system, runtime = output.platform.partition("-")[0], output.variant["onednn_runtime"]
        if output.name == "libonednn":
            assert set(output.run) == _RUNTIME_PINS.get((system, runtime), set())
        if output.name == "onednn":
            assert "run.py --variant" in "".join(output.test_commands)


def assert_gen_recipe_matches_feedstock(root, recipe_format, output_directory):
    variants = "--omp=gnu,llvm,msvc", "--blas=none,cblas,mkl", "--threading=omp,tbb,threadpool,seq"
    flags = f"--platform={','.join(FULL_PROFILE_JOBS)}", f"--format={recipe_format}"
    run_toolkit("gen-recipe", *variants, *flags, "--maintainer=alice", "-o", output_directory)
    (recipe_directory,) = (output_directory / recipe_format).iterdir()
    generated_files, feedstock_files = read_files(recipe_directory), read_files(root / "recipe")
    differing = {name for name in feedstock_files if generated_files[name] != feedstock_files[name]}
    # Outside a feedstock, the variant file also names the compilers.
    assert differing == {
        "variants.yaml" if recipe_format == "rattler" else "conda_build_config.yaml"
    }
