"""`BuildSpec`, the choices that determine a binary, and `BuildPlan`, the build specs of a command.

A build spec is created once from the settings, and the recipe is generated from it. It is hashed
into the build string and stored in each package and wheel, from which every later step reads it.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from toolkit.core.filesystem import compute_short_hash
from toolkit.model.platforms import GLIBC_VERSIONS, LINUX_PLATFORMS, MIN_GLIBC
from toolkit.model.profiles import FULL_PROFILE
from toolkit.model.release import Release
from toolkit.model.release_series import ReleaseSeries, get_release_series
from toolkit.model.variant import Variant, find_variant

SPEC_FORMAT = 1
INFERRED_SPEC_FORMAT = 0  # the build spec was not stored, and is inferred from package metadata
MAX_BUILD_NUMBER = 999_999
# Each package has a subdirectory here, named after it, with the two files below.
BUILD_METADATA_DIRECTORY = "share/onednn/records"
SPEC_FILE, SBOM_FILE = "spec.json", "sbom.cdx.json"


@dataclass(frozen=True)
class Patch:
    name: str
    sha256: str
    text: str = field(default="", compare=False, repr=False)  # not stored in spec.json

    def to_json(self) -> dict[str, str]:
        return {"name": self.name, "sha256": self.sha256}


@dataclass(frozen=True)
class BuildOptions:
    """The user's changes to oneDNN's source and to how it is compiled."""

    patches: tuple[Patch, ...] = ()
    cmake_args: tuple[str, ...] = ()
    fast_build: bool = True


@dataclass(frozen=True)
class PrebuiltPackage:
    """An `onednn` package from conda-forge, whose compiled library is repackaged."""

    file_name: str
    sha256: str
    url: str
    glibc: str
    depends: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class BuildSpec:
    """The field names are the keys of `spec.json` and of --json, and are hashed into `digest`."""

    format: int = SPEC_FORMAT
    variant: str | None  # None in a wheel that all variants of its set share
    platform: str
    version: str
    source_sha256: str | None = None  # for a prebuilt package, the hash of conda-forge's
    patches: tuple[Patch, ...] = ()
    cmake_args: tuple[str, ...] = ()
    prebuilt: bool = False
    prebuilt_from: str | None = None  # the file name of that package
    fast_build: bool = True
    quick: bool = False
    glibc: str | None = None
    build_number: int = 0
    profile: str = FULL_PROFILE

    @property
    def resolved_variant(self) -> Variant | None:
        """None for a variant that this release of the toolkit does not know."""
        return find_variant(self.variant or "", self.platform)

    @property
    def series(self) -> ReleaseSeries:
        return get_release_series(self.version)

    @property
    def digest(self) -> str:
        """A hash that distinguishes builds whose file names have the same variant and version."""
        values = replace(self, variant=None, platform="", version="", build_number=0).to_json()
        del values["profile"]  # each profile hashes other keys into its build strings
        return compute_short_hash(json.dumps(values, sort_keys=True))

    def to_json(self) -> dict[str, Any]:
        patches = [patch.to_json() for patch in self.patches]
        return asdict(self) | {"patches": patches, "cmake_args": list(self.cmake_args)}


@dataclass(frozen=True)
class BuildPlan:
    """Several variants of one source, with the same options. One recipe can build them all."""

    variants: tuple[Variant, ...]
    release: Release
    glibc: str = MIN_GLIBC
    build_number: int = 0
    maintainers: tuple[str, ...] = ()
    quick: bool = False
    options: BuildOptions = BuildOptions()
    # In a feedstock, conda-forge's global pinning names the compilers and libraries.
    is_feedstock: bool = False
    prebuilt_packages: Mapping[Variant, PrebuiltPackage] = field(default_factory=dict)
    profile: str = FULL_PROFILE

    def get_glibc_baseline(self, platform: str) -> str:
        """Return the glibc version for all variants on `platform`, which each compiler supports."""
        minimums = [
            variant.runtime.min_glibc for variant in self.variants if variant.platform == platform
        ]
        return max([self.glibc, *minimums], key=GLIBC_VERSIONS.index)

    def get_build_spec(self, variant: Variant) -> BuildSpec:
        prebuilt = self.prebuilt_packages.get(variant)
        is_linux = variant.platform in LINUX_PLATFORMS
        return BuildSpec(
            variant=variant.name,
            platform=variant.platform,
            version=self.release.version,
            source_sha256=prebuilt.sha256 if prebuilt else self.release.sha256,
            prebuilt=bool(prebuilt),
            prebuilt_from=prebuilt.file_name if prebuilt else None,
            patches=self.options.patches,
            cmake_args=self.options.cmake_args,
            fast_build=self.options.fast_build,
            quick=self.quick,
            glibc=self.get_glibc_baseline(variant.platform) if is_linux else None,
            build_number=self.build_number,
            profile=self.profile,
        )

    @property
    def build_specs(self) -> list[BuildSpec]:
        return [self.get_build_spec(variant) for variant in self.variants]

    def summarize(self) -> dict[str, str]:
        """Return the effective options as strings, for display with a result."""
        columns = {
            "version": [self.release.version],
            "runtime": [variant.runtime.name for variant in self.variants],
            "blas": [variant.blas.flag_value for variant in self.variants],
            "glibc": [spec.glibc for spec in self.build_specs if spec.glibc],
            "platform": [variant.platform for variant in self.variants],
            "variants": [variant.name for variant in self.variants],
            "prebuilt_from": [package.file_name for package in self.prebuilt_packages.values()],
            "patches": [patch.name for patch in self.options.patches],
            "cmake_args": list(self.options.cmake_args),
        }
        return {key: ", ".join(dict.fromkeys(values)) for key, values in columns.items() if values}
