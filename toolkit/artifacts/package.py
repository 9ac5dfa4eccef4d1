"""A package's identity and declared requirements, from conda or wheel metadata."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from toolkit.model.runtime_requirements import parse_package_name

_LEGACY_MANYLINUX_TAGS = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}
_NUMBER_PATTERN = r"(\d{1,4})"


@dataclass(frozen=True, eq=False)
class Package:
    package_type: str  # "conda" or "wheel"
    name: str
    version: str
    build: str = ""
    platforms: tuple[str, ...] = ()  # a conda subdir, or a wheel's platform tags
    depends: tuple[str, ...] = ()
    constrains: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @classmethod
    def from_conda(cls, metadata: Mapping[str, object]) -> "Package":
        """Parse an index.json or a conda-meta file. Raise `ValueError` for an invalid field."""
        return cls(
            "conda",
            name=_get_identifier(metadata, "name"),
            version=_get_identifier(metadata, "version"),
            build=_get_identifier(metadata, "build"),
            platforms=(str(metadata.get("subdir") or "noarch"),),
            depends=_get_match_specs(metadata, "depends"),
            constrains=_get_match_specs(metadata, "constrains"),
        )

    @classmethod
    def from_wheel(cls, stem: str, tags: Iterable[str]) -> "Package":
        """Parse `stem`, which is `NAME-VERSION`, and tags such as `py3-none-manylinux1_x86_64`."""
        name, _, version = stem.partition("-")
        platforms = dict.fromkeys(
            platform for tag in tags for platform in tag.rpartition("-")[2].split(".")
        )
        return cls("wheel", normalize_distribution_name(name), version, platforms=tuple(platforms))

    def find_dependency(self, name: str) -> str | None:
        """Return the first match spec in `depends` for the package `name`."""
        return next(iter(self._list_dependencies(name)), None)

    @property
    def manylinux_architecture(self) -> str:
        """The architecture in a Linux wheel's platform tag."""
        return re.sub(r"(many)?linux(_\d+_\d+|\d+)?_", "", self.platforms[-1])

    @property
    def min_glibc(self) -> tuple[int, ...] | None:
        """The declared minimum glibc version."""
        if self.package_type == "wheel":
            return min(filter(None, map(_parse_manylinux_glibc, self.platforms)), default=None)
        match_specs = " ".join(self._list_dependencies("__glibc"))
        bounds = re.findall(rf"(?:>=|[ =])\s*{_NUMBER_PATTERN}\.{_NUMBER_PATTERN}", match_specs)
        return max((tuple(map(int, bound)) for bound in bounds), default=None)

    def _list_dependencies(self, name: str) -> list[str]:
        return [match_spec for match_spec in self.depends if parse_package_name(match_spec) == name]


def normalize_distribution_name(name: str) -> str:
    """Normalize a Python distribution's name as in PEP 503."""
    return re.sub(r"[-_.]+", "-", name).lower()


def _parse_manylinux_glibc(tag: str) -> tuple[int, ...] | None:
    if match := re.match(rf"manylinux_{_NUMBER_PATTERN}_{_NUMBER_PATTERN}", tag):
        return int(match[1]), int(match[2])
    return _LEGACY_MANYLINUX_TAGS.get(tag.partition("_")[0])


def _get_identifier(metadata: Mapping[str, object], key: str) -> str:
    value = metadata.get(key)
    if not (isinstance(value, str) and re.fullmatch(r"[\w.+!-]+", value)):
        raise ValueError(
            f"its {key} is missing or invalid, expected a string of letters, digits and _.+!-"
        )
    return value


def _get_match_specs(metadata: Mapping[str, object], key: str) -> tuple[str, ...]:
    value = metadata.get(key) or []
    if not (isinstance(value, list) and all(isinstance(item, str) for item in value)):
        raise ValueError(f"its {key} is not a list of match specs")
    return tuple(value)
