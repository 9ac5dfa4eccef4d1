"""Read a wheel. Its install paths follow pip's installation scheme."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from toolkit.artifacts.archive import VIRTUAL_PREFIX
from toolkit.artifacts.file_tree import CorruptArtifactError, Member
from toolkit.artifacts.package import Package, normalize_distribution_name
from toolkit.artifacts.zip_archive import ZipArchive

if TYPE_CHECKING:
    from packaging.requirements import Requirement

# The start of the import package names in the toolkit's wheels, regardless of `--wheel-name`.
KIT_DIRECTORY_PREFIX = "onednn_kit"
_KIT_FILE_PATTERN = re.compile(rf"{KIT_DIRECTORY_PREFIX}(?:_\w+)?/kit\.json")
_SITE_PACKAGES = f"{VIRTUAL_PREFIX}/lib/python3/site-packages"
_WINDOWS_SITE_PACKAGES = f"{VIRTUAL_PREFIX}/Lib/site-packages"
_SCHEME_PATHS = {
    "data": VIRTUAL_PREFIX,
    "scripts": f"{VIRTUAL_PREFIX}/bin",
    "headers": f"{VIRTUAL_PREFIX}/include/python3",
}
_DATA_PATH_PATTERN = re.compile(r"[^/]+\.data/([^/]+)/(.*)", re.DOTALL)
_DIST_INFO_PATTERN = re.compile(r"([^/]+)\.dist-info/")
_REQUIREMENT_NAME_PATTERN = re.compile(r"(?im)^requires-dist:[ \t]*([\w.-]+)")


@dataclass(frozen=True)
class KitMetadata:
    """The content of kit.json in a wheel from `toolkit wheel`."""

    name: str  # of the metapackage
    version: str
    part: str  # a variant's name, `devel`, or empty for the metapackage
    raw_spec: object = field(default=None, compare=False)  # `read_build_spec` validates it

    def get_distribution_name(self, part: str) -> str:
        return normalize_distribution_name(f"{self.name}-{part}" if part else self.name)


def parse_wheel_tags(text: str) -> list[str]:
    """Return the tags in the text of a WHEEL file."""
    return re.findall(r"(?im)^tag:[ \t]*(\S+)", text)


class Wheel(ZipArchive):
    artifact_type = "wheel"

    @cached_property
    def package(self) -> Package:
        """The file name takes precedence over the WHEEL file, as it does for installers."""
        components = self.path.stem.split("-")
        if len(components) in (5, 6):
            return Package.from_wheel("-".join(components[:2]), components[-1:])
        for member in self._iter_dist_info_files("WHEEL"):
            stem = member.path.removesuffix(".dist-info/WHEEL")
            return Package.from_wheel(stem, parse_wheel_tags(member.read_text()))
        reason = "it has neither a valid wheel file name nor a WHEEL file"
        raise CorruptArtifactError(self.path, reason)

    @cached_property
    def kit(self) -> KitMetadata | None:
        """The content of kit.json, or None for a third-party wheel."""
        is_kit_file = _KIT_FILE_PATTERN.fullmatch
        if self._is_indexed and not any(map(is_kit_file, self._file_paths.values())):
            return None  # avoids reopening a large wheel
        for member in self._iter_entries():
            if is_kit_file(member.path):
                return self._read_kit_file(member)
        return None

    @cached_property
    def requirement_names(self) -> list[str]:
        """The normalized names of the required distributions, including those of extras."""
        for member in self._iter_dist_info_files("METADATA"):
            with contextlib.suppress(CorruptArtifactError):
                headers = re.split(r"\n\r?\n", member.read_text(), maxsplit=1)[0]
                names = _REQUIREMENT_NAME_PATTERN.findall(headers)
                return list(map(normalize_distribution_name, names))
        return []

    def read_requirements(self) -> list["Requirement"]:
        """Return each valid `Requires-Dist` entry, regardless of its marker."""
        from packaging.metadata import parse_email
        from packaging.requirements import InvalidRequirement, Requirement

        requirements = []
        with contextlib.suppress(CorruptArtifactError):  # the inventory reports it
            for member in self._iter_dist_info_files("METADATA"):
                for line in parse_email(member.read())[0].get("requires_dist", []):
                    with contextlib.suppress(InvalidRequirement):
                        requirements.append(Requirement(line))
        return requirements

    @property
    def build_tag(self) -> str:
        components = self.path.stem.split("-")
        return components[2] if len(components) == 6 else ""

    @property
    def is_quick(self) -> bool:
        return self.package.version.endswith("+quick")

    def iter_metadata_members(self) -> Iterator[Member]:
        return (member for member in self._iter_entries() if _DIST_INFO_PATTERN.match(member.path))

    def get_install_path(self, path: str) -> str:
        if match := _DATA_PATH_PATTERN.match(path):
            return f"{_SCHEME_PATHS.get(match[1], self._site_packages)}/{match[2]}"
        return f"{self._site_packages}/{path}"

    @cached_property
    def _site_packages(self) -> str:
        is_for_windows = self.path.stem.rpartition("-")[2].startswith("win")
        return _WINDOWS_SITE_PACKAGES if is_for_windows else _SITE_PACKAGES

    def _iter_entries(self) -> Iterator[Member]:
        """pip installs a symlink as a text file, so every member is a regular file."""
        return (member for member, _ in self._iter_zip_entries())

    def _iter_dist_info_files(self, name: str) -> Iterator[Member]:
        members = self.iter_metadata_members()
        return (member for member in members if member.path.endswith(f".dist-info/{name}"))

    def _read_kit_file(self, member: Member) -> KitMetadata:
        try:
            document = json.loads(member.read())
            name, version = str(document["name"]), str(document["version"])
            return KitMetadata(name, version, str(document["part"] or ""), document.get("spec"))
        except (ValueError, KeyError, TypeError, RecursionError):
            reason = f"{member.path} is not valid, expected JSON with name, version and part"
            raise CorruptArtifactError(self.path, reason) from None
