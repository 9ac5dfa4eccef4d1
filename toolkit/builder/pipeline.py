"""Build every platform of a plan into a channel."""

import contextlib
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from toolkit.artifacts.source import get_source_directory
from toolkit.builder.builders import BUILDERS
from toolkit.builder.comparison import ComparisonResult, compare_builds
from toolkit.builder.compile_cache import create_launcher_env, validate_compile_cache
from toolkit.builder.host import create_cross_env, validate_platforms
from toolkit.builder.platform_build import SOURCE_DIRECTORY, PlatformBuild, RecipeResult
from toolkit.builder.reproduction import OriginalPackage
from toolkit.builder.toolchain import write_pinned_channel
from toolkit.channel.build_output import validate_output_directory
from toolkit.conda import package_cache
from toolkit.core import process, progress
from toolkit.core.cache import get_cache_directory
from toolkit.core.context import Context
from toolkit.core.results import Result
from toolkit.model.build_spec import BuildPlan, BuildSpec
from toolkit.model.command_settings import BuildSettings
from toolkit.model.platforms import PLATFORMS


@dataclass(frozen=True)
class BuildResult(Result):
    options: dict[str, str]
    specs: list[BuildSpec]
    quick: bool
    channel: Path
    built: list[RecipeResult]
    like: ComparisonResult | None

    @property
    def ok(self) -> bool:
        """False if a build was repeated unchanged, and its contents differ from the original's."""
        return not self.like or not self.like.same_spec or self.like.same


def build_packages(
    context: Context,
    plan: BuildPlan,
    settings: BuildSettings,
    output_channel: Path,
    original: OriginalPackage | None = None,
) -> BuildResult:
    """Build `plan` into `output_channel`, and compare the packages with `original` (--like).

    Each variant is added as soon as it passes its tests, so a later failure does not lose it.
    """
    validate_platforms(plan)
    validate_compile_cache(settings.compile_cache)
    validate_output_directory(output_channel)
    source = None if plan.prebuilt_packages else get_source_directory(context, plan.release)
    builder = BUILDERS[settings.builder]
    builder_version = stored_recipe = timestamp = None
    if original:
        builder_version = (
            original.builder_version if original.builder_name == builder.name else None
        )
        timestamp = original.timestamp if original.spec in plan.build_specs else None
        if stored_recipe := original.find_stored_recipe(plan, builder.name):
            progress.log_notice(
                f"{original.package.path.name} is from an earlier recipe revision, so the build "
                "runs the recipe in that package."
            )
    executable = builder.find_executable(context, builder_version)
    package_cache.remove_corrupt_packages()  # the builders do not validate cached packages
    with _create_work_directory() as work_directory:
        if source:
            shutil.copytree(
                source,
                work_directory / SOURCE_DIRECTORY,
                ignore=shutil.ignore_patterns(".git"),
                ignore_dangling_symlinks=True,
            )
        # The recipe ships in the package, so it refers to the source by a constant relative path.
        release = replace(plan.release, directory=Path("..", "..", SOURCE_DIRECTORY))
        log_directory = _create_log_directory()
        launcher_env = create_launcher_env(context, settings.compile_cache, work_directory)
        recipe_results = []
        for platform_name in dict.fromkeys(variant.platform for variant in plan.variants):
            platform, pinned_channel = PLATFORMS[platform_name], None
            # The recorded toolchain applies only to the original's platform.
            if original and original.spec.platform == platform_name:
                pinned_channel, pins = work_directory / "pinned", original.get_toolchain_pins(plan)
                write_pinned_channel(context, pinned_channel, pins, platform_name)
            variants = tuple(entry for entry in plan.variants if entry.platform == platform_name)
            recipe_results += PlatformBuild(
                context,
                plan=replace(plan, release=release, variants=variants),
                platform=platform,
                builder=builder,
                executable=executable,
                output_channel=output_channel,
                work_directory=work_directory,
                log_directory=log_directory,
                env=launcher_env
                | create_cross_env(context, platform, builder.name, work_directory),
                has_compile_cache=bool(launcher_env),
                pinned_channel=pinned_channel,
                timestamp=timestamp,
                stored_recipe=stored_recipe,
            ).run()
    comparison = None
    if original:
        comparison = compare_builds(
            original.package,
            original.spec,
            plan.build_specs,
            [path for result in recipe_results for path in result.packages],
            used_stored_recipe=bool(stored_recipe),
        )
    options = plan.summarize() | {"builder": builder.name}
    return BuildResult(
        options, plan.build_specs, plan.quick, output_channel, recipe_results, comparison
    )


def _create_log_directory() -> Path:
    prefix = time.strftime("%Y%m%d-%H%M%S-")
    return Path(tempfile.mkdtemp(prefix=prefix, dir=get_cache_directory("logs")))


@contextlib.contextmanager
def _create_work_directory() -> Iterator[Path]:
    """Yield a temp directory, in the cache if possible, where packages can be hard-linked.

    conda's compilers fail on special characters in a path, and conda parses `/t/NAME` in a
    channel's path as a token. A parent directory with either is skipped.
    """
    for parent in get_cache_directory("work"), Path(tempfile.gettempdir()), Path("/tmp"):
        is_portable = all(re.fullmatch(r"[\w.+-]+", name, re.ASCII) for name in parent.parts[1:])
        if is_portable and "t" not in parent.parts:
            break
    with (
        tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as directory,
        process.remove_if_killed(Path(directory)),  # it contains the compile cache's password
    ):
        yield Path(directory)
