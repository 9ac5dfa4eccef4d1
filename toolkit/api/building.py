"""The commands that list variants, write recipes, and build packages and wheels."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from toolkit.api.arguments import StrList, StrPath, StrPathList, StrPaths, parse_path, parse_paths
from toolkit.api.invocation import load_settings, wrap_command
from toolkit.core.context import Context
from toolkit.model.command_settings import (
    BuildSettings,
    GenerateSettings,
    VariantListSettings,
    WheelSettings,
)
from toolkit.model.platforms import get_host_platform

if TYPE_CHECKING:
    from toolkit.builder.pipeline import BuildResult
    from toolkit.model.variant_list import VariantListResult
    from toolkit.recipe.generator import GenerateResult
    from toolkit.wheels.pipeline import WheelResult

DEFAULT_RECIPE_DIRECTORY = "recipes"
DEFAULT_CHANNEL_DIRECTORY = "output"
DEFAULT_WHEEL_DIRECTORY = "wheels"


@wrap_command
def variants(
    *,
    platform: StrList | None = None,
    config: StrPath | None = None,
) -> VariantListResult:
    """List the variants on `platform`, with their flags and pins."""
    from toolkit.model.variant_list import describe_variants

    settings, _ = load_settings(VariantListSettings, locals())
    return describe_variants(settings.platform)


@wrap_command
def generate(
    *,
    output: StrPath = DEFAULT_RECIPE_DIRECTORY,
    check: bool = False,
    force: bool = False,
    omp: StrList | None = None,
    blas: StrList | None = None,
    threading: StrList | None = None,
    all: bool | None = None,
    platform: StrList | None = None,
    onednn: str | None = None,
    source: StrPath | None = None,
    sha256: str | None = None,
    glibc: str | None = None,
    build_number: int | None = None,
    maintainer: StrList | None = None,
    patch: StrPathList | None = None,
    cmake_arg: StrList | None = None,
    no_fast_build: bool | None = None,
    fast_build: bool | None = None,
    profile: str | None = None,
    prebuilt: bool | None = None,
    format: str | None = None,
    mirror: StrPath | None = None,
    config: StrPath | None = None,
) -> GenerateResult:
    """Write conda-build and rattler-build recipes to `output`, as `toolkit gen-recipe` does.

    With `check`, only report the stale files. With `force`, overwrite files edited by hand.
    """
    from toolkit.recipe.generator import generate_recipes
    from toolkit.recipe.planning import create_plan

    settings, _ = load_settings(GenerateSettings, locals())
    with Context(settings.mirror) as context:
        plan = create_plan(context, settings)
        output_directory = parse_path("output", output)
        return generate_recipes(plan, settings.format, output_directory, check=check, force=force)


@wrap_command
def build(
    *,
    output: StrPath = DEFAULT_CHANNEL_DIRECTORY,
    omp: StrList | None = None,
    blas: StrList | None = None,
    threading: StrList | None = None,
    all: bool | None = None,
    platform: StrList | None = None,
    onednn: str | None = None,
    source: StrPath | None = None,
    sha256: str | None = None,
    glibc: str | None = None,
    build_number: int | None = None,
    maintainer: StrList | None = None,
    patch: StrPathList | None = None,
    cmake_arg: StrList | None = None,
    no_fast_build: bool | None = None,
    fast_build: bool | None = None,
    profile: str | None = None,
    prebuilt: bool | None = None,
    builder: str | None = None,
    quick: bool | None = None,
    compile_cache: StrPath | None = None,
    like: StrPath | None = None,
    mirror: StrPath | None = None,
    config: StrPath | None = None,
) -> BuildResult:
    """Build and test conda packages, and add them to the indexed channel `output`."""
    from toolkit.builder.pipeline import build_packages
    from toolkit.builder.reproduction import OriginalPackage
    from toolkit.recipe.planning import create_plan

    settings, explicit_values = load_settings(BuildSettings, locals())
    channel_directory = parse_path("output", output).absolute()
    with Context(settings.mirror) as context:
        if settings.like:
            original = OriginalPackage(context, parse_path("like", settings.like))
            settings, plan = original.create_plan(settings, explicit_values)
            return build_packages(context, plan, settings, channel_directory, original)
        settings = replace(settings, platform=settings.platform or (get_host_platform(),))
        plan = create_plan(context, settings, fetch_source=True)
        return build_packages(context, plan, settings, channel_directory)


@wrap_command
def make_wheels(
    paths: StrPaths,
    *,
    output: StrPath = DEFAULT_WHEEL_DIRECTORY,
    no_consumers: bool = False,
    wheel_name: str | None = None,
    mirror: StrPath | None = None,
    config: StrPath | None = None,
) -> WheelResult:
    """Convert the conda packages in `paths` to wheels with extras, as `toolkit wheel` does."""
    from toolkit.wheels import pipeline

    settings, _ = load_settings(WheelSettings, locals())
    with Context(settings.mirror) as context:
        return pipeline.make_wheels(
            context,
            parse_paths(paths),
            parse_path("output", output),
            settings.wheel_name,
            consumers=not no_consumers,
        )
