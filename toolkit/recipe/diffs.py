"""Split a patch file into the diffs that `git apply` accepts, one for each commit."""

import re
from collections import Counter
from dataclasses import dataclass

GIT_APPLY_ARGS = ("apply", "--unidiff-zero", "--whitespace=nowarn")
# Inside a repository, `git apply` skips paths silently. Its configuration can convert line endings.
GIT_ENVIRONMENT = {
    "GIT_DIR": "no-repository",
    "GIT_CONFIG_GLOBAL": "/dev/null",
    "GIT_CONFIG_NOSYSTEM": "1",
}
_MAIL_START = re.compile(r"^(?=From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001$)", re.M)
_DIFFSTAT_END = re.compile(r"^ \d+ files? changed.*\n(?: (?!\d).*\n)*\n", re.M)
_GIT_HEADER = re.compile(r"^diff --git (.*)", re.M)
_HUNK_HEADER = re.compile(r"^@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@", re.M)
_ANY_HEADER = re.compile(r"^(?:diff |Index: |@@ |--- |\+\+\+ |\*\*\* )", re.M)
_EDIT_HEADER = re.compile(r"^--- a/([\w./+-]+)(?:\t.*)?\n\+\+\+ b/\1(?:\t.*)?$", re.M | re.A)
_NON_PORTABLE = re.compile(
    r"[\r\udc80-\udcff]"  # CRLF, or another encoding than UTF-8
    r"|^(?:old mode |new file |deleted file |rename |copy |index \S+ 1[26]0000|\\)"
    r"|^@@ (?:-0,0 |\S+ \+0,0 )"  # creates or empties a file
    r"|^@@ -(?!1[, ]).*\n[-+]",  # no leading context
    re.M,
)


@dataclass(frozen=True)
class Diff:
    text: str  # without the commit message
    strip_level: int
    is_portable: bool  # whether conda-build and rattler-build both apply its patch file as git does


def split_patch(text: str) -> list[Diff]:
    """Return one diff per commit: `git apply` reads a rename's source before any of its input."""
    sections = [section for section in _MAIL_START.split(text) if section]
    diffs = []
    for section in sections:
        start = _find_diff_start(section)
        message, body = section[:start], section[start:]
        if _GIT_HEADER.search(body) or _HUNK_HEADER.search(body):
            is_portable = (
                len(sections) == 1
                and not (_ANY_HEADER.search(message) or _NON_PORTABLE.search(section))
                and _has_simple_headers(body)
            )
            diffs.append(Diff(body, _get_strip_level(body), is_portable))
    return diffs


def count_added_bytes(diff: Diff) -> Counter[str]:
    """Return each file's net size change, which `git apply --numstat` reports only in lines."""
    added_bytes: Counter[str] = Counter()
    path, old_count, new_count = "", 0, 0
    for line in diff.text.split("\n"):
        if old_count > 0 or new_count > 0:
            old_count -= not line.startswith(("+", "\\"))
            new_count -= not line.startswith(("-", "\\"))
            if line.startswith(("+", "-")):
                size = len(line.encode(errors="surrogateescape"))  # the sign counts as the newline
                added_bytes[path] += size if line[0] == "+" else -size
        elif line.startswith(("--- ", "+++ ")) and not line[4:].startswith("/dev/null"):
            path = line[4:].partition("\t")[0].strip().split("/", diff.strip_level)[-1]
        elif hunk := _HUNK_HEADER.match(line):
            old_count, new_count = (int(count or 1) for count in hunk.groups())
    return added_bytes


def _find_diff_start(section: str) -> int:
    """Return the offset after a mail's commit message, in which git would apply any quoted diff."""
    if not _MAIL_START.match(section):
        return 0
    if diffstat := _DIFFSTAT_END.search(section):
        return diffstat.end()
    header = _GIT_HEADER.search(section)
    return header.start() if header else 0


def _get_strip_level(body: str) -> int:
    """Return 0 for the output of `--no-prefix`, whose header has one path twice or a rename."""
    if not (header := _GIT_HEADER.search(body)):
        return 1
    paths = header[1]
    if paths[: len(paths) // 2] == paths[len(paths) // 2 + 1 :]:
        return 0
    rename = re.search(r"^(?:rename|copy) from (.*)\n(?:rename|copy) to (.*)", body, re.M)
    return 0 if rename and paths == " ".join(rename.groups()) else 1


def _has_simple_headers(body: str) -> bool:
    """Return whether `body` has one a/ and b/ header for each file, with the same ASCII path."""
    paths = _EDIT_HEADER.findall(body)
    header_counts = (len(re.findall(f"(?m)^{prefix} ", body)) for prefix in ("---", r"\+\+\+"))
    has_only_edits = len(_GIT_HEADER.findall(body)) in (0, len(paths))
    return has_only_edits and all(count == len(set(paths)) for count in header_counts)
