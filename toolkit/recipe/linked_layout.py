"""A layout of rattler-build recipes whose scripts may be symbolic links, as in `recipes/`.

conda-build follows a link when it stores a recipe in a package. rattler-build stores the link
itself, which then dangles, but it skips hidden directories. So this layout has the scripts in a
hidden directory, and files/linked-layout/stage.sh copies their content into the package.
"""

from dataclasses import replace
from pathlib import Path

from toolkit.recipe.patches import PATCH_DIRECTORY
from toolkit.recipe.schema import Recipe, RecipeFiles
from toolkit.recipe.scripts import read_scripts

HIDDEN_DIRECTORY = ".files"
_STORED_RECIPE_GLOB = "info/recipe/**"


def has_linked_layout(directory: Path, recipe_format: str) -> bool:
    return recipe_format == "rattler" and (directory / HIDDEN_DIRECTORY).is_dir()


def convert_recipe(recipe: Recipe) -> Recipe:
    """Return `recipe` with stage.sh as its build script."""
    outputs = [
        replace(output, include=[*output.include, _STORED_RECIPE_GLOB])
        if output.include and "**" not in output.include
        else output
        for output in recipe.outputs
    ]
    # Without a source, the scripts go directly into the work directory, where rattler-build then
    # finds the recipe's license and test files.
    staging_directory = "recipe-files" if recipe.source else "."
    return replace(
        recipe,
        outputs=outputs,
        env={**recipe.env, "STAGING_DIRECTORY": staging_directory},
        script_file=f"{HIDDEN_DIRECTORY}/stage.sh",
        test_files_origin="source",
    )


def hide_scripts(scripts: RecipeFiles) -> RecipeFiles:
    """Add stage.sh, and move all files but the patches, which the builder reads by their paths."""
    return {
        name if name.startswith(f"{PATCH_DIRECTORY}/") else f"{HIDDEN_DIRECTORY}/{name}": text
        for name, text in (scripts | read_scripts("linked-layout")).items()
    }
