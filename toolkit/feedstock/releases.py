"""Validate the release and the build number that `init` and `bump` write into a recipe."""

import re
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from toolkit.core.errors import InputError
from toolkit.core.location import Location
from toolkit.model.build_spec import MAX_BUILD_NUMBER
from toolkit.model.release import Release, load_known_releases

_UPSTREAM_ARCHIVE_PATTERN = re.compile(
    r"https://github\.com/(uxlfoundation|oneapi-src)/onednn/archive/(refs/tags/)?v[\d.]+\.tar\.gz",
    re.I,
)
# Recipes of older toolkit versions rank their variants by adding a fixed step to the build number.
_RANK_STEP_PATTERN = re.compile(r"onednn_rank .*% 20 \* (\d+) \}\}")


def is_upstream_url(url: str) -> bool:
    return bool(_UPSTREAM_ARCHIVE_PATTERN.fullmatch(url))


def is_local_release(release: Release) -> bool:
    """Return whether the source is one that CI cannot download."""
    if release.directory is not None:
        return True
    return release.url is not None and not _is_downloadable(release.url)


def _is_downloadable(url: str) -> bool:
    return Location(url).scheme in ("http", "https", "ftp")


def replace_local_source(release: Release, url: str | None) -> Release:
    """Treat the local archive of `release` as a copy of the one at `url`, by default upstream's."""
    if release.directory:
        raise InputError(
            f"the source {release.directory} is a directory, expected an archive: a feedstock "
            "needs the archive's hash."
        )
    if url and _is_downloadable(url) and not is_upstream_url(url):
        return replace(release, url=url)
    upstream_sha256 = load_known_releases().get(release.version)
    if upstream_sha256 not in (None, release.sha256):
        raise InputError(
            f"the source archive is not upstream's {release.version}, which the recipe downloads: "
            f"its sha256 is {release.sha256}, expected {upstream_sha256}. Pass --source a URL "
            "that CI can reach."
        )
    return replace(release, url=None)


def reject_downgrade(new_version: str, old_version: str) -> None:
    try:
        if Version(new_version) >= Version(old_version):
            return
        relation = "is"
    except InvalidVersion:
        relation = "may be"
    raise InputError(
        f"the feedstock is at {old_version}, which {relation} newer than {new_version}. "
        "Pass --allow-older to downgrade."
    )


def validate_build_number(build_number: int, recipe_text: str = "") -> None:
    """`recipe_text` is the recipe that gets the number, or "" if the recipe is regenerated."""
    rank_step = _RANK_STEP_PATTERN.search(recipe_text)
    limit = int(rank_step[1]) - 1 if rank_step else MAX_BUILD_NUMBER
    if build_number > limit:
        advice = "Run toolkit feedstock init to raise it." if rank_step else "Use another release."
        raise InputError(
            f"the build number would be {build_number}, but the limit is {limit}: a higher one "
            f"would change which variant the solver prefers. {advice}"
        )
