"""Render a recipe of either format for every platform."""

from dataclasses import dataclass, field
from pathlib import Path

from toolkit.core.context import Context
from toolkit.feedstock.parsing import conda_build, rattler_build
from toolkit.feedstock.parsing.outputs import RenderedOutput
from toolkit.feedstock.repository.layout import FeedstockLayout
from toolkit.model.platforms import PLATFORMS


@dataclass(frozen=True)
class RenderedRecipe:
    outputs: list[RenderedOutput]  # of every variant that is not skipped
    undefined_names: list[str] = field(default_factory=list)  # variables that had no value


def render_recipe(context: Context, copy: FeedstockLayout, pinning_path: Path) -> RenderedRecipe:
    """Render `copy`, which comes from `create_temp_copy`. Raise `InputError` if it is invalid."""
    if copy.recipe_format == "conda":
        documents, undefined_names = conda_build.render_documents(context, copy, pinning_path)
        outputs = conda_build.parse_outputs(documents, copy.recipe_path.parent)
        return RenderedRecipe(outputs, undefined_names)
    if copy.variant_files:  # count the variants first, because rattler-build has no limit
        conda_build.validate_variant_count(context, copy, pinning_path)
    outputs = []
    for platform in PLATFORMS:
        outputs += rattler_build.render_outputs(context, copy, platform, pinning_path)
    return RenderedRecipe(outputs)
