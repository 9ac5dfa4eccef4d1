"""`conda-meta/history`: each revision of an environment, and the specs that the user requested."""

import ast
import re
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from toolkit.conda.errors import InvalidMetadataError
from toolkit.conda.match_spec import parse_match_spec
from toolkit.conda.prefix_layout import HISTORY_PATH
from toolkit.conda.records import MatchSpec, RepoDataRecord, parse_dependency
from toolkit.core.errors import InputError
from toolkit.core.location import Location
from toolkit.model.packages import RUNTIME_PACKAGES, is_managed_package
from toolkit.network.channel_config import ChannelConfig

_SPECS_LINE_PATTERN = re.compile(r"^#\s*(\w+) specs:\s*(\[.*\])\s*$", re.MULTILINE)
_REVISION_HEADER_PATTERN = re.compile(r"^[ \t]*==>.+<==.*$", re.MULTILINE)
_UPDATE_ACTIONS = ("update", "install", "create")
_REMOVE_ACTIONS = ("remove", "uninstall")


def read_history(prefix: Path) -> str:
    return _read_history_bytes(prefix).decode("utf-8-sig", errors="replace")


def render_history_file(prefix: Path, entry: str) -> bytes:
    """Return the content of the environment's history with `entry` appended."""
    content = _read_history_bytes(prefix)
    if content and entry and not content.endswith(b"\n"):
        content += b"\n"
    return content + entry.encode()


def parse_requested_specs(history: str) -> list[MatchSpec]:
    """Return each package's specs from the last command that named it, unless that removed it."""
    specs_by_name: dict[str, list[MatchSpec]] = {}
    for action, list_literal in _SPECS_LINE_PATTERN.findall(history):
        specs = list(_parse_specs(_parse_list_literal(list_literal)))
        for spec in specs:
            specs_by_name[spec.name.normalized] = []
        if action not in _REMOVE_ACTIONS:
            for spec in specs:
                specs_by_name[spec.name.normalized].append(spec)
    return [spec for specs in specs_by_name.values() for spec in specs]


def format_history_entry(
    history: str,
    specs: Sequence[MatchSpec],
    channel_config: ChannelConfig,
    *,
    unchanged: Collection[RepoDataRecord],
    added: Collection[RepoDataRecord],
    removed: Collection[RepoDataRecord],
) -> str:
    """Return the text to append to `history` for an install that requested `specs`.

    As in conda, a revision is the difference between the last revision and the new records, so it
    also corrects what other installers omitted or spelled differently.
    """
    old_dists = _replay_revisions(history)
    dists_by_stem = {dist.rpartition("::")[2]: dist for dist in old_dists if "::" in dist}
    is_up_to_date = len(dists_by_stem) == len(old_dists) and dists_by_stem.keys() == set(
        map(_format_stem, unchanged)
    )
    if is_up_to_date and not (added or removed):
        return _format_specs_update(history, specs)
    new_dists = {_format_dist(record, channel_config) for record in added}
    for record in unchanged:
        # Preserve a channel name that conda wrote, since conda may have had other settings.
        dist = dists_by_stem.get(_format_stem(record), "")
        has_channel_name = "/" in dist and not Location(dist).is_url
        new_dists.add(dist if has_channel_name else _format_dist(record, channel_config))
    lines = [time.strftime("==> %Y-%m-%d %H:%M:%S <=="), "# cmd: toolkit install"]
    lines += [f"-{dist}" for dist in sorted(old_dists - new_dists)]
    lines += [f"+{dist}" for dist in sorted(new_dists - old_dists)]
    removed_names = _get_package_names(removed) - _get_package_names(added)
    if removed_requests := removed_names & _get_package_names(parse_requested_specs(history)):
        lines.append(f"# remove specs: {sorted(removed_requests)}")
    lines.append(f"# update specs: {[str(spec) for spec in specs]}")
    return "".join(f"{line}\n" for line in lines)


def _read_history_bytes(prefix: Path) -> bytes:
    history_file = prefix / HISTORY_PATH
    return history_file.read_bytes() if history_file.exists() else b""


def _get_package_names(packages: Iterable[RepoDataRecord | MatchSpec]) -> set[str]:
    return {package.name.normalized for package in packages}


def _format_dist(record: RepoDataRecord, channel_config: ChannelConfig) -> str:
    """Return conda's dist string, `CHANNEL/SUBDIR::NAME-VERSION-BUILD`."""
    subdir = str(record.subdir)
    channel = (record.channel or record.url.rpartition("/")[0]).rstrip("/")
    channel_name = channel_config.get_canonical_name(channel.removesuffix(f"/{subdir}"))
    return f"{channel_name}/{subdir}::{_format_stem(record)}"


def _format_stem(record: RepoDataRecord) -> str:
    return f"{record.name.normalized}-{record.version}-{record.build}"


def _replay_revisions(history: str) -> set[str]:
    """Return the dists of the last revision. A revision with no `+` or `-` line lists them all."""
    dists: set[str] = set()
    for revision in _REVISION_HEADER_PATTERN.split(history)[1:]:
        lines = [line for line in map(str.strip, revision.splitlines()) if line[:1] not in "#"]
        if not any(line.startswith(("+", "-")) for line in lines):
            dists = set(lines)
            continue
        dists.difference_update(line[1:] for line in lines if line.startswith("-"))
        dists.update(line[1:] for line in lines if line.startswith("+"))
    return dists


def _format_specs_update(history: str, specs: Sequence[MatchSpec]) -> str:
    """Return a line that adds `specs` to the last revision, or "" if they are already recorded.

    conda adds a revision only when packages change. It reads only the last `update specs` line of
    a revision, so the line repeats that revision's other specs.
    """
    names = _get_package_names(specs)
    new_texts = [str(spec) for spec in specs]
    recorded_texts = {
        str(spec) for spec in parse_requested_specs(history) if spec.name.normalized in names
    }
    if recorded_texts == {str(spec) for spec in _parse_specs(new_texts)}:
        return ""
    last_revision = _REVISION_HEADER_PATTERN.split(history)[-1]
    update_literals = [
        list_literal
        for action, list_literal in _SPECS_LINE_PATTERN.findall(last_revision)
        if action in _UPDATE_ACTIONS
    ]
    other_texts = [
        text
        for text in _parse_list_literal(update_literals[-1] if update_literals else "[]")
        if names.isdisjoint(_get_package_names(_parse_specs([text])))
    ]
    return f"# update specs: {[*other_texts, *new_texts]}\n"


def _parse_list_literal(list_literal: str) -> list[str]:
    try:
        return [str(item) for item in ast.literal_eval(list_literal)]
    except (ValueError, SyntaxError):
        return []


def _parse_specs(texts: Iterable[str]) -> Iterator[MatchSpec]:
    """Yield each spec without its channel, which may contain credentials. Skip an invalid one."""
    for text in texts:
        channel, _, unqualified_text = text.rpartition("::")
        try:
            if "://" in unqualified_text:  # a package's URL, which may also be inside brackets
                unqualified_text = parse_dependency(unqualified_text).name.normalized
            spec = parse_match_spec(unqualified_text)
        except (InputError, InvalidMetadataError):
            continue
        if spec.has_name_pattern:
            continue
        # `--print environment.yml` binds packages to a hash, or to a channel in earlier releases.
        # Such a spec is a lock file's entry, not a request to stay at that build.
        name = spec.name.normalized
        is_managed = is_managed_package(name, spec.build or "")
        if spec.sha256:
            if not (is_managed or name in RUNTIME_PACKAGES):
                yield parse_match_spec(name)
        elif not (channel and is_managed):
            yield spec
