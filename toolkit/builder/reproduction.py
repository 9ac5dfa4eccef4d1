"""`build --like`: read the settings, patches, toolchain and recipe that a package records."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolkit.artifacts import CondaPackage, CorruptArtifactError
from toolkit.artifacts.archive import is_unsafe_path
from toolkit.artifacts.build_metadata import read_build_spec, read_sbom
from toolkit.artifacts.discovery import open_archive
from toolkit.builder.comparison import read_recipe_revision
from toolkit.builder.toolchain import SYSROOT_PACKAGE_PREFIXES, PinnedBuild, parse_toolchain
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.model.build_spec import INFERRED_SPEC_FORMAT, BuildPlan, Patch
from toolkit.model.cmake_args import parse_option_values
from toolkit.model.command_settings import BuildSettings
from toolkit.model.profiles import FULL_PROFILE
from toolkit.model.release import load_known_releases
from toolkit.model.runtimes import MUTEX_PACKAGE
from toolkit.model.variant import RECIPE_REVISION
from toolkit.recipe.patches import parse_patch
from toolkit.recipe.planning import create_plan

# For each builder: where it copies the recipe directory, and the name of the recipe file.
_RECIPE_LOCATIONS = {
    "rattler-build": ("info/recipe/", "recipe.yaml"),
    "conda-build": ("info/recipe/parent/", "meta.yaml"),
}
_RATTLER_GENERATED_FILE = "variant_config.yaml"  # rattler-build adds it to the copy
# `toolkit build` puts the source at one of these paths. A recipe from `gen-recipe` has another.
_BUILD_SOURCE_PATTERN = re.compile(r'^ +path: "\.\./(\.\./)?source"$', re.M)


class OriginalPackage:
    """The package that --like names."""

    def __init__(self, context: Context, path: Path) -> None:
        self._context = context
        package = open_archive(path)
        spec = read_build_spec(package)
        if not (isinstance(package, CondaPackage) and spec and spec.resolved_variant):
            raise InputError(f"--like is {path}, expected a conda package that the toolkit built.")
        if spec.format == INFERRED_SPEC_FORMAT:
            raise InputError(f"--like cannot repeat {path}: it records no source and no toolchain.")
        self.package, self.spec, self.variant = package, spec, spec.resolved_variant
        self.timestamp = package.get_index_integer("timestamp") // 1000
        try:
            sbom = read_sbom(package) or {}
            self._toolchain, self._source_url = parse_toolchain(sbom), _find_source_url(sbom)
        except (KeyError, TypeError, AttributeError):
            raise CorruptArtifactError(path, "its SBOM does not list its toolchain") from None
        self._info_files = {
            member.path: member.read() for member in package.iter_metadata_members()
        }
        is_rattler = any(name.endswith("/recipe.yaml") for name in self._info_files)
        self.builder_name = "rattler-build" if is_rattler else "conda-build"
        version = str(package.about.get(f"{self.builder_name.replace('-', '_')}_version"))
        self.builder_version = version if re.fullmatch(r"[\d.]+", version) else None

    def create_plan(
        self, user_settings: BuildSettings, flags: Mapping[str, object]
    ) -> tuple[BuildSettings, BuildPlan]:
        """Return the settings and the plan of the recorded build, with `flags` applied.

        `user_settings` includes `toolkit.toml`, of which only `compile-cache` and `source` apply.
        """
        overrides = {
            key: getattr(user_settings, key) for key, value in flags.items() if value is not None
        }
        if not overrides.keys() & {"onednn", "source", "sha256"}:
            overrides |= self._get_source_settings(user_settings.source)
        new_args = overrides.get("cmake_arg", ())
        overridden_options = parse_option_values(new_args).keys()
        preserved_args = [
            arg
            for arg in self.spec.cmake_args
            if not parse_option_values([arg]).keys() & overridden_options
        ]
        overrides["cmake_arg"] = (*preserved_args, *new_args)
        defaults = self._get_recorded_settings() | {"compile_cache": user_settings.compile_cache}
        settings = BuildSettings.merge(defaults, overrides)
        plan = create_plan(
            self._context, settings, base_patches=self._read_patches(), fetch_source=True
        )
        if plan.release.sha256 == self.spec.source_sha256:
            plan = replace(plan, release=replace(plan.release, public_url=self._source_url))
        return settings, plan

    def get_toolchain_pins(self, plan: BuildPlan) -> list[PinnedBuild]:
        """Return the recorded toolchain, without the packages that `plan` must choose itself."""
        unpinned_prefixes = [MUTEX_PACKAGE]  # each runtime needs a different build of it
        if plan.glibc != self.spec.glibc:
            unpinned_prefixes += SYSROOT_PACKAGE_PREFIXES
        return [pin for pin in self._toolchain if not pin[0].startswith(tuple(unpinned_prefixes))]

    def find_stored_recipe(self, plan: BuildPlan, builder_name: str) -> dict[str, str] | None:
        """Return the files of the recipe in the package, if only that recipe can repeat the build.

        That is so for an unchanged build from an earlier recipe revision. Otherwise the result is
        None, and the build uses a generated recipe, which does exactly what the build spec says.
        """
        is_unchanged = plan.build_specs == [self.spec] and builder_name == self.builder_name
        has_revisions = self.spec.profile == FULL_PROFILE
        if not (is_unchanged and has_revisions):
            return None
        if read_recipe_revision(self.package) >= RECIPE_REVISION:
            return None
        directory, recipe_name = _RECIPE_LOCATIONS[builder_name]
        files = {
            path.removeprefix(directory): content.decode(errors="surrogateescape")
            for path, content in self._info_files.items()
            if path.startswith(directory) and path != directory + _RATTLER_GENERATED_FILE
        }
        for name in files:
            if is_unsafe_path(name):
                raise CorruptArtifactError(self.package.path, f"its recipe has the path {name!r}")
        return files if _BUILD_SOURCE_PATTERN.search(files.get(recipe_name, "")) else None

    def _get_recorded_settings(self) -> dict[str, Any]:
        spec, runtime = self.spec, self.variant.runtime
        extra = self.package.about.get("extra")
        return {
            "builder": self.builder_name,
            "omp": runtime.family or (),
            "threading": runtime.threading,
            "blas": self.variant.blas.flag_value,
            "platform": spec.platform,
            "glibc": spec.glibc,
            "prebuilt": spec.prebuilt,
            "build_number": spec.build_number,
            "no_fast_build": not (spec.fast_build or spec.prebuilt),
            "quick": spec.quick,
            "profile": spec.profile,
            "maintainer": extra.get("recipe-maintainers", ()) if isinstance(extra, dict) else (),
        }

    def _get_source_settings(self, source: str | None) -> dict[str, Any]:
        """Return the settings that select the recorded source. They always include its hash."""
        version, sha256 = self.spec.version, self.spec.source_sha256
        if self.spec.prebuilt:
            return {"onednn": version, "sha256": sha256}
        if not source and load_known_releases().get(version) != sha256:
            source = self._source_url
            if not source:
                raise InputError(
                    f"{self.package.path.name} was built from a local source of oneDNN {version}, "
                    f"with the sha256 {sha256}. Name it with --source."
                )
        return {"onednn": version, "source": source, "sha256": sha256}

    def _read_patches(self) -> list[Patch]:
        """Return the build spec's patches, from the recipe in the package."""
        texts_by_sha256 = {
            hashlib.sha256(data).hexdigest(): data.decode(errors="surrogateescape")
            for content in self._info_files.values()
            for data in (content, content.replace(b"\r\n", b"\n"))
        }
        for patch in self.spec.patches:
            if patch.sha256 not in texts_by_sha256:
                reason = f"its recipe is missing the patch {patch.name}"
                raise CorruptArtifactError(self.package.path, reason)
        return [
            parse_patch(self._context, patch.name, texts_by_sha256[patch.sha256])
            for patch in self.spec.patches
        ]


def _find_source_url(sbom: Mapping[str, Any]) -> str | None:
    (source,) = (component for component in sbom["components"] if component["name"] == "oneDNN")
    urls: list[str] = [reference["url"] for reference in source.get("externalReferences", [])]
    return urls[0] if urls else None
