"""The platforms that the host can build for, and the environment of a cross-build."""

import shlex
from pathlib import Path

from toolkit.consumers.emulator import get_emulator_command
from toolkit.consumers.post_build import install_consumer_tools
from toolkit.core import progress
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.model.build_spec import BuildPlan
from toolkit.model.platforms import LINUX_64, PLATFORMS, Platform, get_host_platform
from toolkit.model.profiles import FULL_PROFILE
from toolkit.recipe.profiles.full import EMULATOR_VARIABLE


def validate_platforms(plan: BuildPlan) -> None:
    """Reject a platform whose packages the host cannot test, and warn about an untested host."""
    for platform in (PLATFORMS[variant.platform] for variant in plan.variants):
        if platform.is_emulated and plan.profile != FULL_PROFILE:
            raise InputError(
                f"--profile={plan.profile} cannot be cross-built: its tests need a {platform.name} "
                f"host. Use --profile={FULL_PROFILE}."
            )
        if not platform.can_run_on_host:
            supported_names = [name for name, entry in PLATFORMS.items() if entry.can_run_on_host]
            raise InputError(
                f"cannot build --platform {platform.name}: this host builds and tests "
                f"{' and '.join(supported_names) or 'no platform'}. On a {platform.name} host, run "
                f"toolkit build, or run a builder on the output of toolkit gen-recipe --platform "
                f"{platform.name}."
            )
    if get_host_platform() != LINUX_64:
        progress.log_notice(
            f"building on a {get_host_platform()} host is untested: the toolkit has only been "
            f"tested on {LINUX_64}."
        )


def create_cross_env(
    context: Context, platform: Platform, builder_name: str, work_directory: Path
) -> dict[str, str]:
    """Return the variables through which a recipe finds the emulator, or none for a native build.

    The path of `work_directory` must need no shell quoting.
    """
    if not platform.is_emulated:
        return {}
    # A wrapper makes the command a single word, which a script may quote or not.
    wrapper_path = work_directory / f"emulate-{platform.architecture}"
    emulator_command = shlex.join(map(str, get_emulator_command(context, platform)))
    wrapper_path.write_text(f'#!/bin/sh\nexec {emulator_command} "$@"\n')
    wrapper_path.chmod(0o755)
    env = {EMULATOR_VARIABLE: str(wrapper_path)}
    if builder_name == "conda-build":  # see the recipe's tests/cross-tools.sh
        env["ONEDNN_TEST_TOOLS"] = str(install_consumer_tools(context, platform))
    return env
