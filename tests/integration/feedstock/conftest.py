"""Rendering a recipe takes about a second, so these fixtures avoid repeating it."""

import functools

import pytest
from helpers.feedstock_fixtures import conda_forge_recipe, smithy_stub  # noqa: F401
from helpers.feedstocks import read_files

from toolkit.conda import tools
from toolkit.core.context import Context
from toolkit.feedstock import init
from toolkit.feedstock.parsing import conda_build, rattler_build, renderer

_rendering_cache = {}


def cache_rendering(render):
    """Call `render` once for each distinct content of the recipe directory."""

    def render_once(context, layout, *args):
        files = frozenset(read_files(layout.recipe_path.parent).items())
        key = render, layout.recipe_name, files, args, tuple(conda_build.PLATFORMS)
        if key not in _rendering_cache:
            _rendering_cache[key] = render(context, layout, *args)
        return _rendering_cache[key]

    return render_once


@functools.cache
def get_pinning_file(ensure_pinning_file):
    """Validating conda-smithy's environment takes 0.2 s, so do that only once."""
    with Context() as context:
        return ensure_pinning_file(context)


@pytest.fixture(scope="module", autouse=True)
def _cached_tools():
    pinning_path = get_pinning_file(tools.ensure_pinning_file)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(tools, "ensure_pinning_file", lambda context: pinning_path)
        for module, name in (conda_build, "render_documents"), (rattler_build, "render_outputs"):
            monkeypatch.setattr(module, name, cache_rendering(getattr(module, name)))
        yield


@pytest.fixture(scope="module")
def no_variant_limit():
    """conda-build is not started just to count the variants of a recipe.yaml."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(conda_build, "validate_variant_count", lambda *_: None)
        yield


@pytest.fixture
def no_output_comparison(monkeypatch):
    """`init` does not render the old and the new recipe to compare their packages."""
    monkeypatch.setattr(init, "render_recipe", lambda *_: renderer.RenderedRecipe([]))


@pytest.fixture
def linux_64_only(monkeypatch):
    """Recipes are rendered for one platform instead of six."""
    for module in conda_build, renderer:
        monkeypatch.setattr(module, "PLATFORMS", ["linux-64"])
