"""A set of wheels: their names, the requirements of each extra, and the loader's priorities."""

from collections.abc import Sequence
from dataclasses import dataclass

from toolkit.model.blas import BLAS_LIBRARIES, NOBLAS
from toolkit.model.platforms import LINUX_64, PLATFORMS
from toolkit.model.runtimes import RUNTIMES, Runtime
from toolkit.model.variant import Variant, list_variants

DEVEL = "devel"
WHEEL_RUNTIMES = [runtime for runtime in RUNTIMES if runtime.has_wheels]
WHEEL_PLATFORMS = [name for name, platform in PLATFORMS.items() if platform.has_wheels]
QUICK_SUFFIX = ".dev0+quick"  # sorts before the release, and public indexes reject a local version


@dataclass(frozen=True)
class WheelSet:
    """The wheels of one platform. One index can contain the sets of several platforms.

    A set consists of the metapackage and its components: `devel`, and one wheel for each variant.
    """

    name: str  # of the metapackage, whose extras require the components
    version: str
    variants: Sequence[Variant]  # in the order of `list_variants`
    build_tag: str | None = None

    @property
    def is_quick(self) -> bool:
        return self.version.endswith(QUICK_SUFFIX)

    @property
    def platform(self) -> str:
        return self.variants[0].platform

    def get_distribution_name(self, component: str) -> str:
        return f"{self.name}-{component.replace('_', '-')}"

    def format_pin(self, component: str) -> str:
        return f"{self.get_distribution_name(component)}=={self.version}"

    @property
    def extras(self) -> dict[str, list[str]]:
        """The requirements of each extra.

        pip cannot make a requirement conditional on two extras. So a BLAS's extra requires the
        wheels for every runtime, and each is unused until its runtime's extra is installed too.
        """
        base_variants = self._base_variants
        extras = {
            runtime.name: self._list_complete_requirements(variant)
            for runtime, variant in base_variants.items()
        }
        for blas in BLAS_LIBRARIES:
            variants = [variant for variant in self.variants if variant.blas is blas]
            if variants and blas is not NOBLAS:
                extras[blas.name] = self._list_complete_requirements(variants[0]) + [
                    self.format_pin(variant.name)
                    for variant in variants[1:]
                    if variant not in base_variants.values()
                ]
        return extras | {DEVEL: [self.format_pin(DEVEL)]}

    def list_public_requirements(self, extra: str) -> list[str]:
        """Return the requirements on other projects that `extra` adds, directly or indirectly."""
        direct_requirements = self.extras[extra]
        requirements = list(direct_requirements)
        for variant in self.variants:
            if self.format_pin(variant.name) in direct_requirements:
                requirements += list_variant_requirements(variant)
        components = DEVEL, *(variant.name for variant in self.variants)
        pins = set(map(self.format_pin, components))
        return [
            requirement for requirement in dict.fromkeys(requirements) if requirement not in pins
        ]

    @property
    def selection_order(self) -> list[tuple[str, str]]:
        """Pairs of a variant and its prerequisite. The first fully installed pair is the default.

        The prerequisite is a variant that only its runtime's extra installs, so it shows that the
        user requested this runtime.
        """
        ranked_variants = sorted(
            self.variants, key=lambda variant: (RUNTIMES.index(variant.runtime), -variant.blas.rank)
        )
        pairs = [
            (variant.name, base_variant.name)
            for runtime, base_variant in self._base_variants.items()
            if runtime.name in list_required_extras(base_variant)
            for variant in ranked_variants
            if variant.runtime is runtime
        ]
        pairs += [(variant.name, variant.name) for variant in ranked_variants]
        return list(dict.fromkeys(pairs))

    @property
    def missing_variants(self) -> list[Variant]:
        """The variants that a combination of extras can request, but that are not in the set."""
        extras = self.extras.keys()
        return [
            variant
            for variant in list_wheel_variants(self.platform)
            if variant not in self.variants and {variant.runtime.name, variant.blas.name} <= extras
        ]

    @property
    def _base_variants(self) -> dict[Runtime, Variant]:
        """The variant that each runtime's extra installs."""
        base_variants: dict[Runtime, Variant] = {}
        for variant in self.variants:
            base_variants.setdefault(variant.runtime, variant)
        return base_variants

    def _list_complete_requirements(self, variant: Variant) -> list[str]:
        return [self.format_pin(variant.name), *_list_runtime_requirements(variant)]


def list_wheel_variants(platform: str = LINUX_64) -> list[Variant]:
    if platform not in WHEEL_PLATFORMS:
        return []
    return [
        variant
        for variant in list_variants(platform)
        if variant.runtime.has_wheels and variant.blas.has_wheels
    ]


def list_variant_requirements(variant: Variant) -> list[str]:
    """Return the requirements of the wheel of `variant`.

    A wheel with a BLAS may be installed but unused, so only the extras require its runtime:
    `[mklml]` alone must not install Intel's.
    """
    if variant.blas is NOBLAS:
        return _list_runtime_requirements(variant)
    return [variant.blas.pip_provider.requirement] if variant.blas.pip_provider else []


def list_required_extras(variant: Variant) -> list[str]:
    """Return the fewest extras that select `variant`. A BLAS alone implies the first runtime."""
    if variant.blas is NOBLAS:
        return [variant.runtime.name]
    if variant.runtime is WHEEL_RUNTIMES[0]:
        return [variant.blas.name]
    return [variant.runtime.name, variant.blas.name]


def get_name_aliases() -> dict[str, str]:
    """Map each runtime and BLAS name, and each value of --omp and --blas, to the name."""
    aliases: dict[str, str] = {}
    for runtime in WHEEL_RUNTIMES:
        aliases |= dict.fromkeys((runtime.name, str(runtime.family)), runtime.name)
    for blas in BLAS_LIBRARIES:
        if blas.has_wheels:
            aliases |= dict.fromkeys((blas.name, blas.flag_value), blas.name)
    return aliases


def _list_runtime_requirements(variant: Variant) -> list[str]:
    return [variant.runtime.pip_requirement] if variant.runtime.pip_requirement else []
