"""Helpers for tests of generated and committed recipes."""

import shutil
import tarfile
import zipfile

import zstandard

from helpers.commands import PROJECT_ROOT, run_command
from helpers.stub_sources import create_buildable_stub_source
from toolkit import api
from toolkit.conda import environments, tools
from toolkit.core.context import Context
from toolkit.core.filesystem import LOADED_LIBRARIES_SCRIPT
from toolkit.recipe.scripts import FILES_DIRECTORY


def read_files(directory):
    """Return the content of each file under `directory` by relative path, following links."""
    paths = (path for path in directory.rglob("*") if "__pycache__" not in path.parts)
    return {str(p.relative_to(directory)): p.read_bytes() for p in paths if p.is_file()}


def copy_committed_recipes(root):
    """Copy `recipes/` and the targets of its links to `root`, and return the copy's path."""
    for directory in PROJECT_ROOT / "recipes", FILES_DIRECTORY:
        shutil.copytree(directory, root / directory.relative_to(PROJECT_ROOT), symlinks=True)
    script_copy = root / LOADED_LIBRARIES_SCRIPT.relative_to(PROJECT_ROOT)
    script_copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(LOADED_LIBRARIES_SCRIPT, script_copy)
    return root / "recipes"


def get_conda_build_executable(name):
    """Return an executable of the environment that has conda and conda-build."""
    return tools.ensure_pinning_file(Context()).parent / "bin" / name


def render_with_rattler_build(recipe_directory, cwd):
    """Return rattler-build's JSON for each output."""
    executable = tools.ensure_executable(Context(), "rattler-build")
    return run_command(executable, "build", "--render-only", "-r", recipe_directory, cwd=cwd).json


def run_conda_build(recipe_directory, output_directory, *channels, flags=()):
    executable = tools.ensure_executable(Context(), "conda-build")
    args = ["--croot", output_directory, "--no-anaconda-upload", "--package-format=2", *flags]
    args += [f"--channel={channel}" for channel in (*channels, environments.CONDA_FORGE)]
    env = tools.get_subprocess_env(Context(), executable)
    run_command(executable, recipe_directory, "--override-channels", *args, env=env)


def read_package_section(package_path, section):
    """Return the `info` or `pkg` section's files. A symbolic link's value is its target, a str."""
    with (
        zipfile.ZipFile(package_path) as package,
        package.open(f"{section}-{package_path.stem}.tar.zst") as compressed,
        tarfile.open(
            fileobj=zstandard.ZstdDecompressor().stream_reader(compressed), mode="r|"
        ) as tar,
    ):
        return {
            member.name: tar.extractfile(member).read() if member.isreg() else member.linkname
            for member in tar
            if not member.isdir()
        }


def assert_package_stores_scripts(package_path, script_directory, stored_directory):
    """The package must have the content of each linked script, and no link out of `info/`."""
    info = read_package_section(package_path, "info")
    scripts = {
        name: content
        for name, content in read_files(script_directory).items()
        if not name.endswith((".yaml", ".generated"))
    }
    assert "build.sh" in scripts
    assert {name: info.get(f"{stored_directory}/{name}") for name in scripts} == scripts
    for name, target in info.items():
        if isinstance(target, str):
            assert isinstance(info.get(f"{name.rpartition('/')[0]}/{target}"), bytes), name


def prepare_committed_onednn_recipe(root, recipe_format):
    """Return a copy of the committed `onednn` recipe, for one variant of a stub source."""
    recipes = copy_committed_recipes(root)
    options = {"source": create_buildable_stub_source(root / "source"), "format": recipe_format}
    recipe = api.generate(all=True, output=recipes, **options).recipes[-1]
    single_variant_recipe = api.generate(output=root / "single", **options).recipes[-1]
    config_name = "variants.yaml" if recipe_format == "rattler" else "conda_build_config.yaml"
    (single_variant_recipe / config_name).replace(recipe / config_name)
    return recipe


def assert_onednn_packages_are_complete(directory, script_directory, stored_directory):
    """Each package must store the scripts, and `onednn` must install the tests as regular files."""
    assert (script_directory / "build.sh").is_symlink()
    packages = {path.name.rsplit("-", 2)[0]: path for path in directory.glob("*.conda")}
    assert packages.keys() == {"libonednn", "onednn", "onednn-cpu-omp"}
    for package in packages.values():
        assert_package_stores_scripts(package, script_directory, stored_directory)
    payload = read_package_section(packages["onednn"], "pkg")
    tests = read_files(script_directory / "tests")
    assert {name: payload.get(f"share/onednn/tests/{name}") for name in tests} == tests
    assert b"gomp_noblas" in payload["share/onednn/records/onednn/spec.json"]
