"""Create a `BuildPlan` from settings, and reject invalid input before a build starts."""

from collections.abc import Sequence

from toolkit.core import progress
from toolkit.core.context import Context
from toolkit.model import cmake_args
from toolkit.model.build_spec import BuildOptions, BuildPlan, Patch
from toolkit.model.command_settings import RecipeSettings
from toolkit.model.platforms import MIN_GLIBC
from toolkit.model.release import Release, get_upstream_release
from toolkit.model.selection import select_buildable_variants, select_profile, should_use_fast_build
from toolkit.recipe.patches import read_patches, validate_patches


def create_plan(
    context: Context,
    settings: RecipeSettings,
    *,
    base_patches: Sequence[Patch] = (),
    fetch_source: bool = False,
) -> BuildPlan:
    """Return the plan for `settings`, whose patches are applied after `base_patches`.

    Patches and CMake options are validated against the source if `settings` names one. With
    `fetch_source`, upstream's source is downloaded for that too.
    """
    profile = select_profile(settings)
    if settings.prebuilt:
        from toolkit.recipe.prebuilt import create_prebuilt_plan

        return create_prebuilt_plan(context, settings)
    variants = select_buildable_variants(profile, settings)
    release = _resolve_release(context, settings)
    if release.untested_warning:
        progress.log_notice(release.untested_warning)
    patches = read_patches(context, settings.patch, base_patches)
    known_options = cmake_args.get_known_options(release.series)
    if (fetch_source or settings.source) and (settings.cmake_arg or patches):
        from toolkit.artifacts.source import get_source_directory

        source_directory = get_source_directory(context, release)
        validate_patches(context, patches, source_directory)
        if (options_path := source_directory / "cmake/options.cmake").is_file():
            options_text = options_path.read_text("utf-8", "replace")
            known_options = cmake_args.parse_option_declarations(options_text)
    patch_options = cmake_args.parse_option_declarations("".join(patch.text for patch in patches))
    normalized_args = cmake_args.normalize_cmake_args(
        settings.cmake_arg, patch_options | known_options, release.series, variants, profile
    )
    return BuildPlan(
        variants=tuple(variants),
        release=release,
        glibc=settings.glibc or MIN_GLIBC,
        build_number=settings.build_number,
        maintainers=settings.maintainer,
        quick=settings.quick,
        options=BuildOptions(patches, normalized_args, should_use_fast_build(profile, settings)),
        profile=profile,
    )


def _resolve_release(context: Context, settings: RecipeSettings) -> Release:
    if not settings.source:
        return get_upstream_release(settings.onednn, settings.sha256)
    from toolkit.artifacts.source import read_release

    return read_release(context, settings)
