"""`gen-recipe`: write the recipes of a build plan to a directory, or list the stale files."""

from dataclasses import dataclass, replace
from pathlib import Path

from toolkit.core.results import Result
from toolkit.model.build_spec import BuildPlan, BuildSpec
from toolkit.recipe import renderer
from toolkit.recipe.dependency_packages import list_required_recipes
from toolkit.recipe.directory import MANIFEST_FILE, apply_changes, compute_changes
from toolkit.recipe.linked_layout import has_linked_layout
from toolkit.recipe.schema import RecipeFiles

_DEFAULT_MAINTAINER = "conda-forge/onednn"  # conda-smithy's lint requires a maintainer


@dataclass(frozen=True)
class GenerateResult(Result):
    options: dict[str, str]
    specs: list[BuildSpec]
    recipes: list[Path]
    written: list[Path]
    stale: list[Path]  # with --check, the files that would change

    @property
    def ok(self) -> bool:
        return not self.stale


def generate_recipes(
    plan: BuildPlan, recipe_format: str | None, output_directory: Path, *, check: bool, force: bool
) -> GenerateResult:
    """Write the recipes in `recipe_format`, or in both formats unless it is one of FORMATS."""
    plan = replace(plan, maintainers=plan.maintainers or (_DEFAULT_MAINTAINER,))
    recipes: dict[Path, RecipeFiles] = {}
    for name in [recipe_format] if recipe_format in renderer.FORMATS else renderer.FORMATS:
        recipes |= _render_recipes(plan, name, output_directory / name)
    changes = [change for path, files in recipes.items() for change in compute_changes(path, files)]
    changed_paths = [change.path for change in changes if change.path.name != MANIFEST_FILE]
    if not check:
        apply_changes(changes, force=force)
    return GenerateResult(
        options=plan.summarize(),
        specs=plan.build_specs,
        recipes=list(recipes),
        written=[] if check else changed_paths,
        stale=changed_paths if check else [],
    )


def _render_recipes(plan: BuildPlan, recipe_format: str, parent: Path) -> dict[Path, RecipeFiles]:
    """Return the files of each recipe directory under `parent`, in build order."""
    recipes = {}
    for name in list_required_recipes(plan):
        linked = has_linked_layout(parent / name, recipe_format)
        files = renderer.render_dependency_recipe(plan, name, recipe_format, linked=linked)
        recipes[parent / name] = files
    directory = parent / renderer.get_directory_name(plan)
    linked = has_linked_layout(directory, recipe_format)
    return recipes | {directory: renderer.render_onednn_recipe(plan, recipe_format, linked=linked)}
