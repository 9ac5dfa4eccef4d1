"""Render the files of a recipe directory: one format's YAML, and the scripts for both formats."""

from collections.abc import Sequence
from dataclasses import replace

from toolkit.core.filesystem import LOADED_LIBRARIES_SCRIPT
from toolkit.model.build_spec import SPEC_FILE, BuildPlan, BuildSpec
from toolkit.model.platforms import LINUX_64, MIN_GLIBC, WINDOWS_PLATFORMS
from toolkit.model.profiles import CONDA_FORGE_PROFILE
from toolkit.model.variant import ONEDNN_PACKAGE, list_variants
from toolkit.recipe import dependency_packages, linked_layout, metadata, patches
from toolkit.recipe.profiles import conda_forge, full
from toolkit.recipe.schema import Recipe, RecipeFiles
from toolkit.recipe.scripts import read_scripts

FORMATS = ("conda", "rattler")
# A package stores its recipe too, so only the installed copy has the suffix that scanners match.
_SBOM_SOURCE = "sbom.json"
# The paths, or their prefixes, that a prebuilt recipe does not need.
_COMPILE_ONLY_FILES = (
    *(f"cmake/{name}.cmake" for name in ("variant", "blas", "options", "jobs", "fast-build")),
    *("cmake/hide-std.map", "cmake/cblas.h", "fast_build/"),
)


def render_onednn_recipe(
    plan: BuildPlan, recipe_format: str, *, linked: bool = False
) -> RecipeFiles:
    """Return the files of oneDNN's recipe. `linked` selects the layout of linked_layout.py."""
    is_conda_forge = plan.profile == CONDA_FORGE_PROFILE
    if is_conda_forge:
        recipe, scripts = conda_forge.create_recipe(plan), conda_forge.render_scripts(plan)
    else:
        recipe, scripts = full.create_recipe(plan), _render_full_scripts(plan)
    scripts |= patches.render_patch_files(plan.options.patches)
    windows_script = scripts.pop("build.bat")
    if any(variant.platform in WINDOWS_PLATFORMS for variant in plan.variants):
        scripts["bld.bat" if recipe_format == "conda" else "build.bat"] = windows_script
    # Both builders read conda-build's variant file, which conda-forge prefers and is half as long.
    config_format = "conda" if is_conda_forge else recipe_format
    return _render_recipe(recipe, scripts, recipe_format, config_format, linked)


def render_dependency_recipe(
    plan: BuildPlan, name: str, recipe_format: str, *, linked: bool = False
) -> RecipeFiles:
    """Return the files of the dependency package whose recipe directory is `name`."""
    plan = replace(plan, glibc=MIN_GLIBC)  # one build supports every glibc baseline
    recipe = dependency_packages.RECIPE_FACTORIES[name](plan)
    # A script writes the SBOM, to list the toolchain. Without a toolchain, it is constant.
    sbom_files = (
        read_scripts("common") if recipe.build else {_SBOM_SOURCE: metadata.render_sbom(recipe)}
    )
    scripts = read_scripts(recipe.name.strip("_").replace("_", "-")) | sbom_files
    return _render_recipe(recipe, scripts, recipe_format, recipe_format, linked)


def render_dependency_recipes(plan: BuildPlan, recipe_format: str) -> dict[str, RecipeFiles]:
    """Return the dependency recipes that `plan` requires, by directory name and in build order."""
    names = dependency_packages.list_required_recipes(plan)
    return {name: render_dependency_recipe(plan, name, recipe_format) for name in names}


def render_post_build_tests(specs: Sequence[BuildSpec]) -> RecipeFiles:
    """Return the files of the recipe's `tests/` directory, which `verify` also runs."""
    scripts = read_scripts(ONEDNN_PACKAGE)
    return {name: text for name, text in scripts.items() if name.startswith("tests/")} | {
        "tests/facts.json": metadata.render_variant_metadata(specs),
        "tests/loaded.py": LOADED_LIBRARIES_SCRIPT.read_text("utf-8"),
    }


def get_directory_name(plan: BuildPlan) -> str:
    """Return `onednn` for all of linux-64's OpenMP variants, else a name for the selection."""
    if list(plan.variants) == [variant for variant in list_variants() if variant.runtime.family]:
        return ONEDNN_PACKAGE
    parts = [v.runtime.name for v in plan.variants] + [v.blas.name for v in plan.variants]
    if any(variant.platform != LINUX_64 for variant in plan.variants):
        parts += [variant.platform for variant in plan.variants]
    if plan.prebuilt_packages:
        parts.append("prebuilt")
    if plan.profile == CONDA_FORGE_PROFILE:
        parts.append(CONDA_FORGE_PROFILE)
    return "-".join([ONEDNN_PACKAGE, *dict.fromkeys(parts)])


def _render_full_scripts(plan: BuildPlan) -> RecipeFiles:
    scripts = read_scripts(ONEDNN_PACKAGE) | read_scripts("common")
    scripts |= render_post_build_tests(plan.build_specs)
    scripts[SPEC_FILE] = metadata.render_shared_spec(plan)
    if not plan.prebuilt_packages:
        return scripts
    required = {n: text for n, text in scripts.items() if not n.startswith(_COMPILE_ONLY_FILES)}
    return required | read_scripts("prebuilt")


def _render_recipe(
    recipe: Recipe, scripts: RecipeFiles, recipe_format: str, config_format: str, linked: bool
) -> RecipeFiles:
    # Imported here, so that `verify` renders the post-build tests without loading ruamel.yaml.
    from toolkit.recipe.writers import conda_build, rattler_build

    if linked:
        recipe, scripts = linked_layout.convert_recipe(recipe), linked_layout.hide_scripts(scripts)
    writers = {"conda": conda_build, "rattler": rattler_build}
    recipe_writer, config_writer = writers[recipe_format], writers[config_format]
    files = {recipe_writer.RECIPE_FILE: recipe_writer.render_recipe(recipe)}
    if recipe.variant_config:
        files[config_writer.CONFIG_FILE] = config_writer.render_variant_config(recipe)
    return files | scripts
