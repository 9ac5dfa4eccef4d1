"""The wheels' simple index (PEPs 503, 592, 658 and 714). An update changes only a page's links."""

import contextlib
import functools
import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from urllib.parse import quote, unquote, urldefrag

from packaging.metadata import parse_email
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from toolkit.artifacts.simple_index import METADATA_ATTRIBUTES, Anchor, parse_anchors
from toolkit.channel.index.repodata import FileConflictError
from toolkit.channel.local_files import SIMPLE_DIRECTORY, WheelFile
from toolkit.channel.storage.base import ChannelReader, ChannelStore
from toolkit.core.parallel import run_in_parallel
from toolkit.model.platforms import get_wheel_platform

ROOT_PAGE_KEY = f"{SIMPLE_DIRECTORY}/index.html"
_YANKED_ATTRIBUTE = "data-yanked"  # PEP 592
# The toolkit's own attribute, for a yanked build that the channel has only as wheels.
_YANKED_BUILD_ATTRIBUTE = "data-yanked-build"
# Existing pages contain this text, and it identifies the yanks that the toolkit made.
_YANK_REASON = "withdrawn by the channel's owner"
_EMPTY_PAGE = b"""<!DOCTYPE html>
<html>
<head><meta charset="utf-8"><meta name="pypi:repository-version" content="1.0"></head>
<body>
</body>
</html>
"""


@dataclass(frozen=True)
class Link:
    href: str  # without the fragment
    sha256: str | None
    attributes: Mapping[str, str | None]

    @functools.cached_property
    def name(self) -> str:
        """The file name, or on the root page the project name."""
        return unquote(self.href.rstrip("/").rpartition("/")[2])

    @property
    def platform(self) -> str:
        """For one of the toolkit's wheels, the conda platform of its wheel set."""
        return get_wheel_platform(self.name.removesuffix(".whl").rpartition("-")[2].split("."))

    @property
    def is_yanked(self) -> bool:
        return _YANKED_ATTRIBUTE in self.attributes

    @property
    def is_yanked_by_toolkit(self) -> bool:
        return self.attributes.get(_YANKED_ATTRIBUTE) == _YANK_REASON

    @property
    def yanked_build_id(self) -> str | None:
        return self.attributes.get(_YANKED_BUILD_ATTRIBUTE) if self.is_yanked else None


@dataclass(frozen=True)
class IndexedWheel:
    project: str
    version: Version
    build_tag: str
    link: Link

    @property
    def key(self) -> str:
        return f"{SIMPLE_DIRECTORY}/{self.project}/{self.link.name}"

    @property
    def is_yanked(self) -> bool:
        return self.link.is_yanked


def get_page_key(project: str) -> str:
    return f"{SIMPLE_DIRECTORY}/{project}/index.html"


def parse_links(page: bytes | None) -> dict[str, Link]:
    """Return the links of `page` by file name, or for the root page by project name."""
    return {link.name: link for _, link in _iter_links(_decode_page(page))}


def parse_wheels(project: str, page: bytes | None) -> list[IndexedWheel]:
    wheels = []
    for link in parse_links(page).values():
        with contextlib.suppress(InvalidWheelFilename):  # such as a source distribution
            wheels.append(_parse_wheel(project, link))
    return wheels


def to_indexed_wheel(wheel: WheelFile) -> IndexedWheel:
    """Return what `parse_wheels` will return for `wheel` after it is published."""
    return _parse_wheel(wheel.name, Link(quote(wheel.path.name), wheel.sha256, {}))


def find_indexed_keys(reader: ChannelReader, wheels: Sequence[WheelFile]) -> set[str]:
    """Return the keys of the `wheels` that are indexed with a hash.

    Raises `FileConflictError` if that hash differs.
    """
    projects = list(dict.fromkeys(wheel.name for wheel in wheels))
    pages = run_in_parallel(reader.read, list(map(get_page_key, projects)))
    links_by_project = dict(zip(projects, map(parse_links, pages), strict=True))
    return {
        wheel.key
        for wheel in wheels
        if (link := _find_link(wheel, links_by_project[wheel.name], reader.url)) and link.sha256
    }


def add_wheels(
    store: ChannelStore, wheels: Sequence[WheelFile], yanked_keys: Collection[str] = ()
) -> None:
    """Index `wheels`, which must be in the store already, one project at a time and in order."""
    wheels_by_project: dict[str, list[WheelFile]] = defaultdict(list)
    for wheel in wheels:
        wheels_by_project[wheel.name].append(wheel)
    for project, project_wheels in wheels_by_project.items():
        transform = functools.partial(_add_wheel_links, project_wheels, yanked_keys, store.url)
        store.update(get_page_key(project), transform)
    if wheels_by_project:
        store.update(ROOT_PAGE_KEY, functools.partial(_add_project_links, list(wheels_by_project)))


def set_wheels_yanked(
    store: ChannelStore,
    wheels: Sequence[IndexedWheel],
    is_yanked: bool,
    build_ids: Mapping[str, str] | None = None,
) -> None:
    """Yank or unyank `wheels`, one project at a time and in order.

    `build_ids` maps a wheel's key to the `yanked_build_id` to store with it.
    """
    build_ids_by_project: dict[str, dict[str, str | None]] = defaultdict(dict)
    for wheel in wheels:
        build_ids_by_project[wheel.project][wheel.link.name] = (build_ids or {}).get(wheel.key)
    for project, project_build_ids in build_ids_by_project.items():
        transform = functools.partial(_set_links_yanked, project_build_ids, is_yanked)
        store.update(get_page_key(project), transform)


def _decode_page(page: bytes | None) -> str:
    return (page or b"").decode(errors="surrogateescape")


def _iter_links(text: str) -> Iterator[tuple[Anchor, Link]]:
    for anchor in parse_anchors(text):
        if url := anchor.attributes.get("href"):
            href, fragment = urldefrag(url)
            sha256 = fragment.removeprefix("sha256=") if fragment.startswith("sha256=") else None
            yield anchor, Link(href, sha256, anchor.attributes)


def _parse_wheel(project: str, link: Link) -> IndexedWheel:
    _, version, build_tag, _ = parse_wheel_filename(link.name)
    return IndexedWheel(project, version, "".join(map(str, build_tag)), link)


def _find_link(wheel: WheelFile, links: Mapping[str, Link], channel_url: str) -> Link | None:
    """Return the link to `wheel`. Raises `FileConflictError` if it has a different hash."""
    link = links.get(wheel.path.name)
    if link and link.sha256 not in (None, wheel.sha256):
        raise FileConflictError(wheel.key, channel_url)
    return link


def _set_links_yanked(
    build_ids: Mapping[str, str | None], is_yanked: bool, page: bytes | None
) -> bytes | None:
    """Return `page` with the links changed whose file names are keys of `build_ids`."""
    if page is None:
        return None
    text = _decode_page(page)
    parts, offset = [], 0
    for anchor, link in _iter_links(text):
        if link.name not in build_ids:
            continue
        build_id = build_ids[link.name] if is_yanked else None
        if link.is_yanked != is_yanked or build_id:
            attributes = anchor.attributes | {
                _YANKED_ATTRIBUTE: _YANK_REASON if is_yanked else None,
                _YANKED_BUILD_ATTRIBUTE: build_id,
            }
            parts += [text[offset : anchor.offset], _format_start_tag(attributes)]
            offset = anchor.offset + len(anchor.start_tag)
    return "".join([*parts, text[offset:]]).encode(errors="surrogateescape")


def _add_wheel_links(
    wheels: Sequence[WheelFile], yanked_keys: Collection[str], channel_url: str, page: bytes | None
) -> bytes:
    links = parse_links(page)
    anchors = [
        _format_wheel_anchor(wheel, wheel.key in yanked_keys)
        for wheel in wheels
        if not _find_link(wheel, links, channel_url)
    ]
    return _append_anchors(page, anchors)


def _add_project_links(projects: Sequence[str], page: bytes | None) -> bytes:
    links = parse_links(page)
    anchors = [
        f'<a href="{project}/">{project}</a>' for project in projects if project not in links
    ]
    return _append_anchors(page, anchors)


def _format_wheel_anchor(wheel: WheelFile, is_yanked: bool) -> str:
    metadata_hash = f"sha256={hashlib.sha256(wheel.metadata).hexdigest()}"
    attributes = {
        "href": f"{quote(wheel.path.name)}#sha256={wheel.sha256}",
        "data-requires-python": parse_email(wheel.metadata)[0].get("requires_python"),
        **dict.fromkeys(METADATA_ATTRIBUTES, metadata_hash),
        _YANKED_ATTRIBUTE: _YANK_REASON if is_yanked else None,
    }
    return f"{_format_start_tag(attributes)}{escape(wheel.path.name)}</a>"


def _format_start_tag(attributes: Mapping[str, str | None]) -> str:
    """Attributes whose value is None are omitted."""
    pairs = (f'{name}="{escape(value)}"' for name, value in attributes.items() if value is not None)
    return f"<a {' '.join(pairs)}>"


def _append_anchors(page: bytes | None, anchors: Sequence[str]) -> bytes:
    page = page or _EMPTY_PAGE
    body_end = page.lower().rfind(b"</body>")
    offset = body_end if body_end >= 0 else len(page)
    new_lines = "".join(f"{anchor}<br>\n" for anchor in anchors).encode()
    return page[:offset] + new_lines + page[offset:]
