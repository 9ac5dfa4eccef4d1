"""Write an install request as a pip command that names each private wheel by URL and hash."""

import shlex
from urllib.parse import urljoin

from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.tags import compatible_tags, sys_tags
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from toolkit.channel.index import simple
from toolkit.channel.local_files import parse_requirements
from toolkit.channel.storage.base import ChannelReader
from toolkit.core.errors import InputError
from toolkit.core.location import Location
from toolkit.install.request import InstallRequest
from toolkit.model.blas import NOBLAS
from toolkit.model.platforms import PLATFORMS, list_manylinux_tags
from toolkit.model.runtimes import RUNTIMES
from toolkit.model.variant import Variant


def format_pip_command(request: InstallRequest, reader: ChannelReader, wheel_name: str) -> str:
    """Return the command. It has direct URLs, because pip gives no index priority over another.

    A dependency outside the channel, such as Intel's runtime, comes from pip's default index.
    """
    if request.specs:
        raise InputError(
            f"--print pip takes no SPEC, got {request.specs[0]}. SPECs are conda names, which can "
            "mean other packages to pip."
        )
    if Location(reader.url).scheme == "s3":
        raise InputError(
            "pip cannot read s3://. Set --channel to the https URL that serves the bucket."
        )
    variants = [
        variant
        for variant in request.variants
        if variant.runtime.has_wheels and variant.blas.has_wheels
    ]
    if not variants:
        flags = " or ".join(f"--omp={runtime.family}" for runtime in RUNTIMES if runtime.has_wheels)
        raise InputError(f"{request.variants[0].name} has no wheel. Use {flags}.")
    errors = []
    for variant in variants:  # As `install` does, use the best variant that the channel has.
        metapackage = _create_metapackage_requirement(wheel_name, variant, request.version)
        resolver = _WheelResolver(reader, request.platform, metapackage.name)
        try:
            resolver.pin_requirement(metapackage)
        except InputError as error:
            errors.append(error)
        else:
            return " \\\n    ".join(["pip install", *map(shlex.quote, resolver.pins.values())])
    raise errors[0]


def _create_metapackage_requirement(
    wheel_name: str, variant: Variant, version: str | None
) -> Requirement:
    requirement = Requirement(canonicalize_name(wheel_name))
    requirement.extras = {variant.runtime.name, "devel"}
    if variant.blas is not NOBLAS:
        requirement.extras.add(variant.blas.name)
    if version:
        requirement.specifier &= f"=={version}.*"
    return requirement


class _WheelResolver:
    """Collects `pins`, which maps each project name to a requirement with a URL and a hash.

    The channel must have the metapackage, and every project whose name starts with its name.
    """

    def __init__(self, reader: ChannelReader, platform: str, metapackage_name: str) -> None:
        self._reader, self._platform, self._metapackage_name = reader, platform, metapackage_name
        self.pins: dict[str, str] = {}

    def pin_requirement(self, requirement: Requirement) -> None:
        """Pin `requirement` and its dependencies, except those that the channel does not have."""
        name, reader = canonicalize_name(requirement.name), self._reader
        if name in self.pins:
            return
        page_key = simple.get_page_key(name)
        is_private = f"{name}-".startswith(f"{self._metapackage_name}-")
        page = reader.read_required(page_key) if is_private else reader.read(page_key)
        if page is None:
            return
        links = list(simple.parse_links(page).values())
        if is_private:  # The x86-64 metapackage is tagged `any`, so its tag also matches Arm.
            links = [link for link in links if link.platform == self._platform]
        for link in self._list_compatible_links(requirement, links):
            url = urljoin(reader.get_url(page_key), link.href)
            metadata = b"".join(reader.stream(f"{url}.metadata"))
            # For a missing extra, pip would only warn, and install no library.
            provided_extras = parse_email(metadata)[0].get("provides_extra", ())
            if not (missing_extras := requirement.extras - set(provided_extras)):
                break
        else:
            raise InputError(
                f"{link.name} has no extra [{min(missing_extras)}]: that variant was not built."
            )
        extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
        self.pins[name] = f"{name}{extras} @ {url}#sha256={link.sha256}"
        marker_environments = [{"extra": extra} for extra in ("", *requirement.extras)]
        for dependency in parse_requirements(metadata):
            if not dependency.marker or any(map(dependency.marker.evaluate, marker_environments)):
                self.pin_requirement(dependency)

    def _list_compatible_links(
        self, requirement: Requirement, links: list[simple.Link]
    ) -> list[simple.Link]:
        """Return the installable wheels, newest first. Raise `InputError` if there is none."""
        platform = PLATFORMS[self._platform]
        if platform.is_host:
            supported_tags = set(sys_tags())
        else:
            platform_tags = list_manylinux_tags(platform.architecture)
            supported_tags = set(compatible_tags(platforms=platform_tags))
        links_by_build = {}
        for link in links:
            try:
                _, version, build, tags = parse_wheel_filename(link.name)
            except InvalidWheelFilename:
                continue
            is_installable = link.sha256 and not link.is_yanked and tags & supported_tags
            if is_installable and version in requirement.specifier:
                links_by_build[version, build] = link
        if not links_by_build:
            raise InputError(
                f"{self._reader.url} has no wheel of {requirement.name}{requirement.specifier} for "
                f"{self._platform}."
            )
        return [links_by_build[key] for key in sorted(links_by_build, reverse=True)]
