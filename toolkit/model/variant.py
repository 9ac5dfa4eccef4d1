"""A variant: one threading runtime and one BLAS, on one platform."""

from dataclasses import dataclass, replace

from toolkit.model.blas import BLAS_LIBRARIES, Blas
from toolkit.model.build_string import BuildString, format_build_pattern
from toolkit.model.platforms import LINUX_64, PLATFORMS, OperatingSystem
from toolkit.model.runtimes import RUNTIMES, Pins, Runtime

ONEDNN_PACKAGE = "onednn"  # headers and build files; what users install and put in `host`
LIBRARY_PACKAGE = "libonednn"  # the shared library; what downstream packages depend on
QUICK_BUILD_KEY = "onednn-quick-build"  # true under `extra` in the about.json of a --quick package
# Increment it in each release that changes the files or metadata that the full recipe produces for
# an unchanged build spec. It is hashed into the build string, so those packages get new file names.
RECIPE_REVISION = 2


@dataclass(frozen=True)
class Variant:
    runtime: Runtime
    blas: Blas
    platform: str = LINUX_64

    @property
    def name(self) -> str:
        """The prefix of the build string, such as `gomp_noblas`."""
        return f"{self.runtime.name}_{self.blas.name}"

    @property
    def system(self) -> OperatingSystem:
        return PLATFORMS[self.platform].system

    @property
    def flags(self) -> str:
        """The command-line flags that select it."""
        family = self.runtime.family
        runtime_flag = f"--omp={family}" if family else f"--threading={self.runtime.threading}"
        return f"{runtime_flag} --blas={self.blas.flag_value}" if self.blas.rank else runtime_flag

    @property
    def match_spec(self) -> str:
        """The match spec that installs it."""
        return f"{ONEDNN_PACKAGE}=*={format_build_pattern(self.name)}"

    @property
    def selector_package(self) -> str:
        """The name of the package that selects this threading model, and contains no library."""
        return f"{ONEDNN_PACKAGE}-{self.runtime.selector_suffix or f'cpu-{self.runtime.threading}'}"

    @property
    def rank(self) -> int:
        return self.runtime.rank + self.blas.rank

    @property
    def pins(self) -> Pins:
        pins = self.runtime.get_pins(self.platform)
        blas_specs = (
            spec.format(runtime=self.runtime.name) for spec in self.blas.host_requirements
        )
        return replace(pins, host=(*pins.host, *blas_specs))

    @property
    def blas_library(self) -> str | None:
        """The library that receives gemm calls, without `lib` and `.so`."""
        return self.blas.libraries[self.runtime.name]

    @property
    def dependency_recipes(self) -> tuple[str, ...]:
        """The recipes of its dependency packages, in build order."""
        names = self.runtime.dependency_recipes + self.blas.dependency_recipes
        return tuple(name.format(family=self.runtime.family) for name in names)

    @property
    def unsupported_reason(self) -> str | None:
        """Why this combination is not supported, or None if it is."""
        for component in self.runtime, self.blas:
            if self.platform not in component.platforms:
                return f"{component.name} exists only on {', '.join(component.platforms)}"
        return None if self.runtime.name in self.blas.libraries else self.blas.unsupported_reason


def list_variants(platform: str = LINUX_64) -> list[Variant]:
    """Return the variants that are supported on `platform`, in the order of the tables."""
    variants = (Variant(runtime, blas, platform) for runtime in RUNTIMES for blas in BLAS_LIBRARIES)
    return [variant for variant in variants if not variant.unsupported_reason]


def find_variant(name: str, platform: str = LINUX_64) -> Variant | None:
    return next((variant for variant in list_variants(platform) if variant.name == name), None)


def find_variant_for_build(build: str, platform: str = LINUX_64) -> Variant | None:
    """Return the variant that the build string `build` names, without reading the package."""
    return find_variant(BuildString(build).variant_name, platform)
