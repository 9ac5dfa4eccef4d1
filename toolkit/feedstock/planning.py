"""Decide what `feedstock init` builds, from its settings and the existing recipe."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.feedstock import releases
from toolkit.feedstock.migration.existing_recipe import ExistingRecipe
from toolkit.feedstock.private_channel import PrivateChannel
from toolkit.model.build_spec import BuildPlan
from toolkit.model.command_settings import FeedstockInitSettings
from toolkit.model.platforms import PLATFORMS
from toolkit.model.profiles import (
    CONDA_FORGE_PROFILE,
    FULL_PROFILE,
    get_unsupported_reason,
    should_create_ci_job,
)
from toolkit.model.runtimes import RUNTIMES
from toolkit.model.selection import select_variants
from toolkit.model.variant import Variant
from toolkit.recipe.planning import create_plan

_MAINTAINER_PATTERN = re.compile(r"[A-Za-z0-9][\w-]{0,38}(/[\w.-]{1,100})?", re.A)


@dataclass(frozen=True)
class InitRequest:
    settings: FeedstockInitSettings
    explicit_keys: Collection[str]  # the settings that come from flags, not from toolkit.toml
    allow_older: bool = False

    @property
    def private_channel(self) -> PrivateChannel | None:
        """Only flags count: `channel` and `to` in toolkit.toml are for install and publish."""
        upload_target = self.settings.to if "to" in self.explicit_keys else None
        if self.settings.channel and "channel" in self.explicit_keys:
            return PrivateChannel.from_flags(self.settings.channel, upload_target)
        if upload_target:
            raise InputError("--to applies only to a private feedstock, and requires --channel.")
        return None

    @property
    def recipe_format(self) -> str | None:
        if self.settings.format != "both":
            return self.settings.format
        if "format" in self.explicit_keys:
            raise InputError(
                "--format is 'both', but a feedstock has one format: expected rattler or conda."
            )
        return None

    @property
    def candidate_settings(self) -> FeedstockInitSettings:
        """Settings that select every variant, whether or not the feedstock can build it.

        The platforms and the threading models are restricted only if the user named some.
        """
        platforms = self.settings.platform
        threading = self.settings.threading if "threading" in self.explicit_keys else ()
        if "platform" not in self.explicit_keys and platforms == FeedstockInitSettings.platform:
            runtimes = [runtime for runtime in RUNTIMES if runtime.threading in threading]
            supported = {name for runtime in runtimes or RUNTIMES for name in runtime.platforms}
            platforms = tuple(name for name in PLATFORMS if name in supported)
        threading = threading or tuple(
            runtime.threading for runtime in RUNTIMES if set(runtime.platforms) & set(platforms)
        )
        settings = replace(self.settings, platform=platforms, threading=threading)
        return replace(settings, all=True, omp=(), blas=(), prebuilt=False, quick=False)

    def select_profile(self, existing: ExistingRecipe | None) -> str:
        """A generated recipe keeps its profile by default, because a change removes packages."""
        if self.private_channel:
            if self.settings.profile == CONDA_FORGE_PROFILE and "profile" in self.explicit_keys:
                raise InputError(
                    f"--profile={CONDA_FORGE_PROFILE} cannot be used for a private feedstock. "
                    "Remove --profile or --channel."
                )
            return FULL_PROFILE
        return self.settings.profile or (existing and existing.profile) or CONDA_FORGE_PROFILE


def plan_feedstock(
    context: Context, request: InitRequest, existing: ExistingRecipe | None
) -> tuple[BuildPlan, dict[str, str]]:
    """Return the plan of the CI jobs, and the reason for each variant name that has no job."""
    plan = _create_base_plan(context, request, existing)
    reasons = {
        variant: _get_exclusion_reason(variant, plan.profile, request)
        for variant in select_variants(request.candidate_settings)
    }
    variants = tuple(variant for variant, reason in reasons.items() if not reason)
    built_names = {variant.name for variant in variants}
    exclusion_reasons = {
        variant.name: reason
        for variant, reason in reasons.items()
        if reason and variant.name not in built_names
    }
    return replace(plan, variants=variants), exclusion_reasons


def _create_base_plan(
    context: Context, request: InitRequest, existing: ExistingRecipe | None
) -> BuildPlan:
    """Each option that the settings do not specify keeps its value from `existing`."""
    profile, preserved_release = request.select_profile(existing), None
    settings = replace(request.candidate_settings, profile=profile)
    if existing:
        settings = replace(settings, cmake_arg=settings.cmake_arg or existing.cmake_args)
        if existing.profile == profile and not (settings.fast_build or settings.no_fast_build):
            is_fast = existing.uses_fast_build
            settings = replace(settings, fast_build=is_fast, no_fast_build=not is_fast)
        if not (settings.onednn or settings.source or settings.sha256):
            preserved_release = existing.get_release()
            settings = replace(
                settings, onednn=preserved_release.version, sha256=preserved_release.sha256
            )
    base_patches = list(existing.patches.values()) if existing else []
    plan = create_plan(context, settings, base_patches=base_patches)
    release = preserved_release or plan.release
    if releases.is_local_release(release):
        url = existing.find_source_url(release.version) if existing else None
        release = releases.replace_local_source(release, url)
    if existing and not request.allow_older:
        releases.reject_downgrade(release.version, existing.version)
    maintainers = _merge_maintainers(existing.maintainers if existing else (), plan.maintainers)
    return replace(plan, release=release, maintainers=maintainers, is_feedstock=True)


def _get_exclusion_reason(variant: Variant, profile: str, request: InitRequest) -> str | None:
    """Return why `variant` gets no CI job, or None if it gets one."""
    if variant.dependency_recipes and not request.private_channel:
        reason = get_unsupported_reason(variant, CONDA_FORGE_PROFILE)
        return f"{reason}. A private feedstock (--channel URL) builds it"
    if reason := get_unsupported_reason(variant, profile, request.settings.glibc):
        return reason
    is_requested = "threading" in request.explicit_keys and not variant.runtime.family
    if profile == CONDA_FORGE_PROFILE and not (should_create_ci_job(variant) or is_requested):
        return f"no conda-forge selector package needs it. --profile={FULL_PROFILE} builds it"
    return None


def _merge_maintainers(existing_names: Sequence[str], raw_values: Sequence[str]) -> tuple[str, ...]:
    """`raw_values` are the values of --maintainer. GitHub names are case-insensitive."""
    maintainers = {name.lower(): name for name in existing_names}
    for raw_value in raw_values:
        for token in raw_value.split(","):
            name = token.strip().removeprefix("@")
            if not _MAINTAINER_PATTERN.fullmatch(name):
                raise InputError(f"--maintainer is {name!r}, expected a GitHub user or ORG/TEAM.")
            maintainers.setdefault(name.lower(), name)
    if not maintainers:
        raise InputError("a feedstock needs a maintainer. Pass a GitHub user with --maintainer.")
    return tuple(maintainers.values())
