"""Build the packages of one platform: dependency packages first, then each variant."""

import contextlib
import json
import shutil
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path

from toolkit.artifacts import CondaPackage, CorruptArtifactError
from toolkit.builder import build_log
from toolkit.builder.builders import Builder, BuilderInvocation, count_cpus
from toolkit.builder.repack import repack_package
from toolkit.channel.build_output import add_to_output_directory
from toolkit.channel.publish.mutex import download_conda_forge_mutexes
from toolkit.conda.public_channel import CONDA_FORGE, get_public_channel
from toolkit.core import process, progress
from toolkit.core.cache import ensure_cache_entry, get_cache_directory
from toolkit.core.context import Context
from toolkit.core.errors import ToolkitError
from toolkit.core.filesystem import compute_short_hash
from toolkit.diagnose.verify import verify
from toolkit.model.build_spec import BuildPlan
from toolkit.model.platforms import Platform
from toolkit.model.variant import Variant
from toolkit.recipe.dependency_packages import MUTEX_RECIPE_NAME
from toolkit.recipe.directory import write_files
from toolkit.recipe.profiles.full import PREBUILT_ARCHIVE_NAME
from toolkit.recipe.renderer import render_dependency_recipes, render_onednn_recipe
from toolkit.recipe.schema import RecipeFiles

SOURCE_DIRECTORY = "source"
_MAX_PARALLEL_BUILDS = 4


@dataclass(frozen=True)
class RecipeResult:
    name: str
    seconds: float
    packages: list[Path]  # in the output channel
    log: Path | None  # None if the packages came from the cache


@dataclass(frozen=True)
class PlatformBuild:
    context: Context
    plan: BuildPlan
    platform: Platform
    builder: Builder
    executable: Path
    output_channel: Path
    work_directory: Path
    log_directory: Path
    env: Mapping[str, str]
    has_compile_cache: bool
    # These three are set only with --like.
    pinned_channel: Path | None  # restricts the solver to the original's toolchain
    timestamp: int | None  # the original's, in seconds
    stored_recipe: RecipeFiles | None  # replaces the generated recipe of the only variant

    @property
    def _dependency_channel(self) -> Path:
        """The builders read this channel, and never the output with its older packages."""
        return self.work_directory / "supporting"

    def run(self) -> list[RecipeResult]:
        recipes = render_dependency_recipes(replace(self.plan, maintainers=()), self.builder.format)
        results = [self._build_dependency(name, files) for name, files in recipes.items()]
        # Variants with the same threading model and BLAS vendor share their objects. The first of
        # each group fills the compile cache, and the others only link.
        compiled_variants: dict[object, Variant] = {}
        for variant in self.plan.variants:
            group = variant.runtime.threading, variant.blas.vendor
            compiled_variants.setdefault(group if self.has_compile_cache else variant, variant)
        results += map(self._build_variant, compiled_variants.values())
        cached_variants = [
            variant for variant in self.plan.variants if variant not in compiled_variants.values()
        ]
        return results + self._build_in_parallel(cached_variants)

    def _build_dependency(self, name: str, files: RecipeFiles) -> RecipeResult:
        """Build a recipe once for each text: a channel must not get new bytes under an old name."""
        start_time = time.monotonic()

        def populate_cache_entry(directory: Path) -> None:
            for path in self._run_builder(name, files, is_dependency=True):
                shutil.move(path, directory)

        cache_key = f"{name}-{compute_short_hash(json.dumps(files))}"
        cache_entry = ensure_cache_entry(
            self.context, "supporting", cache_key, populate_cache_entry
        )
        package_paths = sorted(cache_entry.glob("*.conda"))
        paths_by_name = {path.name: path for path in package_paths}
        if name == MUTEX_RECIPE_NAME:
            mutex_copies = download_conda_forge_mutexes(self.context, self.platform.name)
            paths_by_name = mutex_copies | paths_by_name
        for channel in self._dependency_channel, self.output_channel:
            add_to_output_directory(self.context, channel, paths_by_name)
        return self._create_result(name, package_paths, start_time)

    def _build_variant(self, variant: Variant) -> RecipeResult:
        start_time = time.monotonic()
        plan = replace(self.plan, variants=(variant,))
        name = f"{variant.name}-{variant.platform}" if self.platform.is_emulated else variant.name
        if prebuilt := plan.prebuilt_packages.get(variant):
            source_directory = self.work_directory / name / SOURCE_DIRECTORY
            source_directory.mkdir(parents=True)
            conda_forge = get_public_channel(self.context)
            archive_path = conda_forge.download_file(prebuilt.url, prebuilt.sha256)
            shutil.copy(archive_path, source_directory / PREBUILT_ARCHIVE_NAME)
            release = replace(plan.release, directory=Path("..", SOURCE_DIRECTORY))
            plan = replace(plan, release=release)
        files = self.stored_recipe or render_onednn_recipe(plan, self.builder.format)
        package_paths = self._run_builder(name, files)
        paths_by_name = {path.name: path for path in package_paths}
        add_to_output_directory(self.context, self.output_channel, paths_by_name)
        result = self._create_result(name, package_paths, start_time)
        shutil.rmtree(self.work_directory / name)
        return result

    def _build_in_parallel(self, variants: Sequence[Variant]) -> list[RecipeResult]:
        """Linking, packaging and creating environments each use only one CPU."""
        with ThreadPoolExecutor(min(count_cpus(), _MAX_PARALLEL_BUILDS)) as executor:
            futures = [executor.submit(self._build_variant, variant) for variant in variants]
            try:
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                executor.shutdown(wait=False, cancel_futures=True)
                process.terminate_children(self.context)
                raise
        return [future.result() for future in futures]

    def _run_builder(
        self, name: str, files: RecipeFiles, *, is_dependency: bool = False
    ) -> list[Path]:
        """Build a recipe, and return its packages, repacked and verified."""
        local_channels = []
        if (self._dependency_channel / self.platform.name).exists():
            local_channels.append(self._dependency_channel)
        if self.pinned_channel and not is_dependency:
            local_channels.append(self.pinned_channel)
        invocation = BuilderInvocation(
            recipe_directory=self.work_directory / name / "recipe",
            output_directory=self.work_directory / name / "out",
            channels=[*(channel.as_uri() for channel in local_channels), CONDA_FORGE],
            env=self.env,
            needs_home=is_dependency,
            target_platform=self.platform.name if self.platform.is_emulated else None,
        )
        write_files(invocation.recipe_directory, files)
        with progress.track_task(name) as task:
            command, env = self.builder.create_command(self.context, self.executable, invocation)
            log_path, is_emulated = self._get_log_path(name), self.platform.is_emulated
            build_log.run_with_log(
                self.context, task, command, env, log_path, is_emulated=is_emulated
            )
            subdir_path = invocation.output_directory / self.platform.name
            package_paths = sorted(subdir_path.glob("*.conda"))
            self._repack_packages(package_paths)
            self._verify_packages(name, package_paths)
        return package_paths

    def _repack_packages(self, paths: Sequence[Path]) -> None:
        current_time = int(time.time())
        placeholders = {self.work_directory: "work", get_cache_directory(): "cache"}
        for path in paths:
            timestamp = self.timestamp or self._read_existing_timestamp(path) or current_time
            repack_package(path, timestamp, placeholders)

    def _verify_packages(self, name: str, paths: Sequence[Path]) -> None:
        # The builder has just run the consumer tests on the same files.
        reports = verify(paths, consumers=False, context=self.context)
        findings = (finding for report in reports for finding in report.findings)
        if messages := [finding.message for finding in findings if finding.severity == "error"]:
            raise ToolkitError("\n  ".join([f"{name} was built, but fails verify:", *messages]))

    def _read_existing_timestamp(self, package_path: Path) -> int | None:
        """Return the timestamp of the output's copy, with which equal contents give equal bytes."""
        with contextlib.suppress(CorruptArtifactError, OSError):
            existing_package = CondaPackage(self._get_output_path(package_path))
            return existing_package.get_index_integer("timestamp") // 1000
        return None

    def _get_output_path(self, package_path: Path) -> Path:
        return self.output_channel / self.platform.name / package_path.name

    def _get_log_path(self, name: str) -> Path:
        return self.log_directory / f"{name}.log"

    def _create_result(
        self, name: str, package_paths: Sequence[Path], start_time: float
    ) -> RecipeResult:
        log_path = self._get_log_path(name)
        return RecipeResult(
            name,
            seconds=round(time.monotonic() - start_time, 1),
            packages=[self._get_output_path(path) for path in package_paths],
            log=log_path if log_path.exists() else None,
        )
