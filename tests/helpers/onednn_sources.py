"""Helpers for tests on oneDNN's real source archive."""

import difflib

from toolkit.artifacts.source import get_source_directory, read_release
from toolkit.core.context import Context
from toolkit.model.command_settings import SourceSettings


def extract_source(archive):
    """Return the archive's tree, in the toolkit's cache. Tests must not change it."""
    with Context() as context:
        release = read_release(context, SourceSettings(source=str(archive)))
        return get_source_directory(context, release)


def write_patch(directory, archive, relative_path, old_text, new_text):
    old_content = (extract_source(archive) / relative_path).read_text()
    lines = difflib.unified_diff(
        old_content.splitlines(keepends=True),
        old_content.replace(old_text, new_text).splitlines(keepends=True),
        f"a/{relative_path}",
        f"b/{relative_path}",
    )
    (directory / "fix.patch").write_text("".join(lines))
    return directory / "fix.patch"
