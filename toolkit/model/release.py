"""oneDNN releases: their versions, the known hashes, and the location of their source."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from toolkit.core.errors import InputError
from toolkit.model.release_series import (
    DEFAULT_RELEASE,
    RELEASE_SERIES,
    SERIES_2,
    ReleaseSeries,
    get_release_series,
)

UPSTREAM_URL = "https://github.com/uxlfoundation/oneDNN"
ARCHIVE_URL_TEMPLATE = UPSTREAM_URL + "/archive/v{version}.tar.gz"


@dataclass(frozen=True)
class Release:
    """A version and its source, which is upstream's archive unless `url` or `directory` is set."""

    version: str
    sha256: str  # of the archive, or of the directory's file names and contents
    url: str | None = None
    directory: Path | None = None
    public_url: str | None = None  # where others can download the source, for the SBOM

    @property
    def series(self) -> ReleaseSeries:
        return get_release_series(self.version)

    @property
    def archive_url(self) -> str:
        return self.url or ARCHIVE_URL_TEMPLATE.format(version=self.version)

    @property
    def untested_warning(self) -> str | None:
        if self.version in self.series.tested_versions:
            return None
        return (
            f"oneDNN {self.version} has not been built by this project (tested: "
            f"{', '.join(self.series.tested_versions)}); the post-build tests will check it."
        )


@cache
def load_known_releases() -> dict[str, str]:
    """Return the sha256 of each known release by version, oldest first."""
    lines = Path(__file__).with_name("releases.tsv").read_text("utf-8").splitlines()
    return dict(line.split("\t") for line in lines if not line.startswith("#"))


def parse_version(raw_value: str | None) -> str:
    """Return the version as upstream tags it: `v3.10.0` is `3.10`. None gives the default."""
    if raw_value is None:
        return DEFAULT_RELEASE
    text = raw_value.strip().lower()
    if text == "latest":
        return list(load_known_releases())[-1]
    match = re.fullmatch(r"v?([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,4}))?", text)
    if not match:
        raise InputError(
            f"{raw_value!r} is not a oneDNN release: expected a version like 3.7.2, or 'latest'."
        )
    major, minor, patch = (int(part or 0) for part in match.groups())
    series = RELEASE_SERIES.get(str(major))
    if not series:
        supported_series = " and ".join(f"{known_major}.x" for known_major in RELEASE_SERIES)
        raise InputError(
            f"oneDNN {text} is not supported: the recipes are for {supported_series}, and other "
            f"major versions have another API and soname. Use {SERIES_2.tested_versions[-1]} for "
            f"the API of 1.x, or else {DEFAULT_RELEASE}."
        )
    if minor < series.min_minor:
        raise InputError(
            f"oneDNN {text} is not supported, nor any release before {major}.{series.min_minor}: "
            f"{series.min_minor_reason}. Use {series.tested_versions[-1]}."
        )
    return f"{major}.{minor}.{patch}" if patch else f"{major}.{minor}"


def parse_sha256(raw_value: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}", digest := raw_value.strip().lower()):
        raise InputError(f"--sha256 must be 64 hexadecimal digits, got {raw_value!r}.")
    return digest


def get_upstream_release(raw_version: str | None, sha256: str | None = None) -> Release:
    """Return the release in upstream's archive. An unknown release requires `sha256`."""
    version = parse_version(raw_version)
    url = ARCHIVE_URL_TEMPLATE.format(version=version)
    if sha256:
        return Release(version, parse_sha256(sha256), public_url=url)
    known_releases = load_known_releases()
    if version not in known_releases:
        major_minor = version.split(".")[:2]
        nearest = [known for known in known_releases if known.split(".")[:2] == major_minor]
        raise InputError(
            f"oneDNN {version} is not a known release (nearest: "
            f"{', '.join(nearest or list(known_releases)[-1:])}). Pass its archive's hash with "
            "--sha256, or the archive itself with --source."
        )
    return Release(version, known_releases[version], public_url=url)
