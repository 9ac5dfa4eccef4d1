"""Create small feedstocks, run the feedstock commands, and inspect the results."""

import hashlib
import io
import json
import re
import shutil
import sys
import tarfile

from ruamel.yaml import YAML

from helpers.commands import run_command, run_toolkit
from toolkit.conda import tools
from toolkit.core.context import Context
from toolkit.feedstock.parsing.renderer import render_recipe
from toolkit.feedstock.repository.file_tree import read_tree
from toolkit.feedstock.repository.layout import open_recipe
from toolkit.feedstock.repository.temp_copy import create_temp_copy
from toolkit.model.build_spec import BuildPlan
from toolkit.model.release import get_upstream_release, load_known_releases
from toolkit.model.variant import list_variants
from toolkit.recipe.directory import write_files
from toolkit.recipe.renderer import render_onednn_recipe

RECIPE_FILES = {"rattler": "recipe/recipe.yaml", "conda": "recipe/meta.yaml"}
BUILD_TOOLS = {"rattler": "rattler-build", "conda": "conda-build"}
OLD_SHA256, NEW_SHA256 = load_known_releases()["3.7.2"], load_known_releases()["3.13.4"]
RENDERED_FILE = "azure-pipelines.yml"  # the only file that the stub of conda-smithy writes
UPLOAD_KEY_PATTERN = re.compile(r"secrets\.(AWS_\w*KEY\w*|\w+_API_KEY|ARTIFACTORY_TOKEN)")
_SMITHY_STUB = """\
import json, os, pathlib, sys
if "--version" in sys.argv:
    sys.exit(print("99.0"))
with open({log_path!r}, "a") as log:
    config_path = pathlib.Path("conda-forge.yml")
    config = config_path.read_text() if config_path.exists() else None
    schema = os.environ.get("CONDA_SMITHY_BOT_SCHEMA_URI")
    print(json.dumps(dict(args=sys.argv[1:], config=config, schema=schema)), file=log)
if sys.argv[1] == "rerender":
    pathlib.Path({rendered_file!r}).write_text(os.environ.get("RENDERED_TEXT", "rendered") + "\\n")
    for job_path in pathlib.Path(".ci_support").glob("*.yaml"):
        job_path.unlink()
    sys.exit(os.environ.get("RERENDER_ERROR"))
recipe = "".join(path.read_text() for path in pathlib.Path("recipe").glob("*.yaml"))
if (message := os.environ.get("LINT_MESSAGE")) and os.environ.get("LINT_TRIGGER", "") in recipe:
    print("recipe has some lint:\\n  " + message)
    sys.exit(1)
"""


class SmithyStub:
    """A `conda-smithy` executable that logs its calls.

    Environment variables control it. `rerender` writes RENDERED_TEXT, and fails with
    RERENDER_ERROR. `recipe-lint` reports LINT_MESSAGE if the recipe contains LINT_TRIGGER.
    """

    def __init__(self, directory):
        self.directory, self._log_path = directory, directory / "calls"
        source = _SMITHY_STUB.format(log_path=str(self._log_path), rendered_file=RENDERED_FILE)
        directory.mkdir()
        (directory / "conda-smithy").write_text(f"#!{sys.executable} -IS\n{source}")
        (directory / "conda-smithy").chmod(0o755)

    def read_calls(self):
        return [json.loads(line) for line in self._log_path.read_text().splitlines()]


def run_init(root, *args, **options):
    return run_toolkit("feedstock", "init", root, *args, **options)


def run_quick_init(root, *args, **options):
    """Run `init` for one platform, without the lint step."""
    return run_init(root, "--no-lint", "--platform=linux-64", *args, **options)


def run_bump(root, *args, **options):
    return run_toolkit("feedstock", "bump", root, *args, **options)


def run_rerender(root, *args, **options):
    return run_toolkit("feedstock", "rerender", root, *args, **options)


def run_lint(path, *args, **options):
    return run_toolkit("feedstock", "lint", path, *args, **options)


def run_git(root, *args):
    identity = "-c", "user.name=T", "-c", "user.email=t@localhost"
    return run_command("git", *identity, *args, cwd=root).stdout


def run_actionlint(*paths, cwd=None, check=True):
    with Context() as context:
        prefix = tools.ensure_environment(context, "actionlint", "shellcheck")
        env = tools.get_subprocess_env(context, prefix / "bin/actionlint")
    return run_command(prefix / "bin/actionlint", *paths, cwd=cwd, env=env, check=check)


def commit_all(root):
    if not (root / ".git").exists():
        run_git(root, "init", "-q")
    run_git(root, "add", "-f", ".")
    run_git(root, "commit", "-qm", "Manual change")


def install_git_hook(git_directory, name, script):
    hook_path = git_directory / "hooks" / name
    hook_path.parent.mkdir(parents=True, exist_ok=True)
    hook_path.write_text(f"#!/bin/sh\n{script}\n")
    hook_path.chmod(0o755)
    return hook_path


def read_files(root):
    paths = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def capture_state(root):
    """Return the files, the git status and the history, for comparison."""
    status = run_git(root, "status", "--porcelain")
    return read_files(root), status, run_git(root, "log", "--oneline")


def load_yaml(path):
    return YAML(typ="base").load(path)


def read_ci_jobs(root):
    """Return the path of each CI job's variant file, by platform and variant name."""
    jobs = {}
    for path in sorted((root / ".ci_support").glob("*.yaml")):
        job = load_yaml(path)
        (platform,), (runtime,), (blas,) = (
            job[key] for key in ("target_platform", "onednn_runtime", "onednn_blas")
        )
        assert jobs.setdefault(platform, {}).setdefault(f"{runtime}_{blas}", path) == path
    return jobs


def render_outputs(path):
    """Return the rendered outputs of a feedstock or a recipe directory."""
    layout = open_recipe(path)
    tree = read_tree(layout.root, layout.recipe_directory)
    with Context() as context, create_temp_copy(context, layout, tree) as copy:
        return render_recipe(context, copy, tools.ensure_pinning_file(context)).outputs


def render_packages(path):
    return [output for output in render_outputs(path) if output.is_package]


def create_unrendered_feedstock(root, recipe_format="conda"):
    """Create and commit a feedstock with one variant of 3.7.2, and no CI files."""
    variants, release = (list_variants()[0],), get_upstream_release("3.7.2")
    plan = BuildPlan(variants, release, build_number=2, maintainers=("octocat",), is_feedstock=True)
    write_files(root / "recipe", render_onednn_recipe(plan, recipe_format))
    config = f"bot:\n  automerge: true\nconda_build_tool: {BUILD_TOOLS[recipe_format]}\n"
    (root / "conda-forge.yml").write_text(config)
    commit_all(root)
    return root


def create_conda_forge_feedstock(conda_forge_recipe, root):
    """Commit conda-forge's recipe, without the files that the builder added to its package."""
    generated_files = shutil.ignore_patterns("rendered_*", "variant_config.*", "*.txt")
    shutil.copytree(conda_forge_recipe, root / "recipe", ignore=generated_files)
    (root / "conda-forge.yml").write_text("conda_build_tool: rattler-build\n")
    commit_all(root)
    return root


def create_release_archive(directory, version):
    """Return the path and the sha256 of an archive that is identified as oneDNN `version`."""
    content = f'set(PROJECT_NAME "oneDNN")\nset(PROJECT_VERSION "{version}")\n'.encode()
    path = directory / f"v{version}.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        entry = tarfile.TarInfo("oneDNN/CMakeLists.txt")
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    return path, hashlib.sha256(path.read_bytes()).hexdigest()
