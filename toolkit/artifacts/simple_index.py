"""Parse the HTML pages of a simple package index (PEP 503)."""

import re
from html.parser import HTMLParser
from typing import NamedTuple

METADATA_ATTRIBUTES = ("data-core-metadata", "data-dist-info-metadata")  # PEP 714, PEP 658


class Anchor(NamedTuple):
    """An `<a>` element's start tag."""

    attributes: dict[str, str | None]
    start_tag: str  # exactly as in the page
    offset: int  # the index of `start_tag` in the page


class _AnchorParser(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.anchors: list[Anchor] = []
        self._line_offsets = [0, *(match.end() for match in re.finditer("\n", page))]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            line_number, column = self.getpos()
            offset = self._line_offsets[line_number - 1] + column
            self.anchors.append(Anchor(dict(attrs), self.get_starttag_text() or "", offset))


def parse_anchors(page: str) -> list[Anchor]:
    """Return the anchors of `page` in document order."""
    parser = _AnchorParser(page)
    parser.feed(page)
    return parser.anchors
