"""A user's conda match spec, with the meaning that conda gives it.

py-rattler rejects some of conda's syntax, and interprets some differently. This module therefore
splits the text into fields, and passes py-rattler only the fields on which it agrees with conda.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from rattler import MatchSpec, PackageRecord
from rattler.exceptions import InvalidMatchSpecError

from toolkit.conda.channels import list_known_subdirs
from toolkit.conda.spec_patterns import VersionPattern, compile_pattern, is_pattern
from toolkit.core.errors import InputError
from toolkit.core.location import strip_credentials

MAX_SPEC_LENGTH = 1000
_FEATURE_FIELDS = ("track_features", "features")
_ENTRY_FIELDS = (
    "subdir",
    "md5",
    "sha256",
    "license",
    "license_family",
    "fn",
    "url",
    *_FEATURE_FIELDS,
)
_DELEGATED_FIELDS = ("build_number", "flags", "extras", "when")  # only py-rattler evaluates these
_FIELDS = ("version", "build", *_DELEGATED_FIELDS, *_ENTRY_FIELDS)
_SOLVER_FIELDS = ("version", "build", *_DELEGATED_FIELDS, "md5", "sha256")
_BRACKET_ITEM_PATTERN = re.compile(
    r"""([\w-]+)=(?:"([^"]*)"|'([^']*)'|(\[[^]]*\]|[^'", ]*))(?:[, ]|$)"""
)
_NAME_PATTERN = re.compile(r"([^ =<>!~]+)(.*)", re.S)
# A build string follows a space or an equals sign that is not part of a version expression.
_BUILD_PATTERN = re.compile(r"(?<=[^=!|,<>~])[ =]([^-=,|<>~]+)$")
_PACKAGE_FILE_PATTERN = re.compile(r"(?:(.*)/)?(([^/]+)-([^-/]+)-([^-/]+)(?:\.conda|\.tar\.bz2))")
_SUBDIRS = frozenset(list_known_subdirs())


class UserMatchSpec(MatchSpec):
    """A match spec that a user wrote. `fields` maps conda's field names to their values.

    The `channel` and `url` fields contain no credentials. Unless `is_solver_ready`, the solver
    would accept a superset of the matching records, so pass it the result of `to_solver_spec`.
    """

    def __init__(self, fields: Mapping[str, str]) -> None:
        self.fields = dict(fields)
        name = self.fields["name"]
        self.has_name_pattern = is_pattern(name)
        self._name_pattern = compile_pattern(name)
        self._build_pattern = compile_pattern(self.fields.get("build", "*"))
        self._version_pattern = VersionPattern(self.fields.get("version", "*"))
        self._license_patterns = {
            key: compile_pattern(value.lower())
            for key, value in self.fields.items()
            if key.startswith("license")
        }
        solver_fields = {key: self.fields[key] for key in _SOLVER_FIELDS if key in self.fields}
        if solver_fields.pop("version", None) and self._version_pattern.expression:
            solver_fields["version"] = self._version_pattern.expression
        if solver_fields.get("build", "").startswith("^"):  # the two regex dialects differ
            del solver_fields["build"]
        self._solver_fields = solver_fields
        self.is_solver_ready = self.fields.keys() <= {"name", "channel", *solver_fields}
        super().__init__(
            _format_brackets("*" if self.has_name_pattern else name, solver_fields),
            exact_names_only=not self.has_name_pattern,
        )
        delegated_fields = {
            key: solver_fields[key] for key in _DELEGATED_FIELDS if key in solver_fields
        }
        self._delegated_spec = MatchSpec(
            _format_brackets("*", delegated_fields), exact_names_only=False
        )

    @property
    def version(self) -> str | None:
        return super().version or self.fields.get("version")

    @property
    def build(self) -> str | None:
        return self.fields.get("build")

    @property
    def subdir(self) -> str | None:
        return self.fields.get("subdir")

    def __str__(self) -> str:
        """Return text that conda and `parse_match_spec` both parse to an equivalent spec."""
        fields = {key: self.fields[key] for key in _FIELDS if key in self.fields}
        if self.version:
            fields["version"] = self.version
        prefix = f"{self.fields['channel']}::" if "channel" in self.fields else ""
        if fields.keys() - {"version", "build"} or re.search("[(^]", "".join(fields.values())):
            return prefix + _format_brackets(self.fields["name"], fields)
        positional_values = [self.version or "*", self.build] if self.build else fields.values()
        return prefix + " ".join([self.fields["name"], *positional_values])

    def matches_name(self, name: str) -> bool:
        return bool(self._name_pattern.match(name))

    def matches(self, record: PackageRecord) -> bool:
        """Compare every field except the channel, for which see `matches_channel`."""
        return self.matches_entry(record, {})

    def matches_entry(self, record: PackageRecord, entry: Mapping[str, Any]) -> bool:
        """Like `matches`. The repodata `entry` supplies the fields that `record` omits."""
        return (
            self.matches_name(record.name.normalized)
            and self._version_pattern.matches(record)
            and bool(self._build_pattern.match(str(record.build)))
            and self._delegated_spec.matches(record)
            and all(
                self._matches_field(key, entry[key] if key in entry else _get_field(record, key))
                for key in self.fields.keys() & _ENTRY_FIELDS
            )
        )

    def matches_channel(self, url: str) -> bool:
        """Return whether the spec's channel matches `url`, or a suffix of its path."""
        channel, url = self.fields.get("channel", "*"), unquote(url).rstrip("/")
        if channel.startswith(("/", "./", "../", "~")):
            channel = Path(channel).expanduser().resolve().as_uri()
        segments = urlsplit(url).path.strip("/").split("/")
        names = [url, *("/".join(segments[index:]) for index in range(len(segments)))]
        return any(map(compile_pattern(unquote(channel)).match, names))

    def drop_channel(self) -> "UserMatchSpec":
        return UserMatchSpec({key: value for key, value in self.fields.items() if key != "channel"})

    def require_channel(self, url: str) -> "UserMatchSpec":
        """Return the spec without its channel. Raise `InputError` if that does not match `url`."""
        if not self.matches_channel(url):
            raise InputError(f"the spec {self} names another channel, expected {url}.")
        return self.drop_channel()

    def to_solver_spec(
        self, matches: Sequence[PackageRecord] | None, channel_url: str | None
    ) -> MatchSpec:
        """Return a spec that py-rattler can evaluate, restricted to `channel_url` if that is set.

        If `matches` is not None, the result accepts only the versions and builds of those records.
        """
        fields = self._solver_fields | ({"channel": channel_url} if channel_url else {})
        if matches is not None:
            versions = sorted({f"=={record.version}" for record in matches})
            builds = sorted({re.escape(str(record.build)) for record in matches})
            fields |= {"version": "|".join(versions) or "<0a0", "build": f"^({'|'.join(builds)})$"}
        return MatchSpec(_format_brackets(self.fields["name"], fields))

    def _matches_field(self, key: str, value: Any) -> bool:
        if key in _FEATURE_FIELDS:
            return _split_features(self.fields[key]) == _split_features(value)
        if key in self._license_patterns:
            return bool(self._license_patterns[key].match(str(value).lower()))
        return bool(self.fields[key] == value)


def parse_match_spec(text: str) -> UserMatchSpec:
    if len(text) > MAX_SPEC_LENGTH:
        raise InputError(
            f"a SPEC has {len(text)} characters, which is over the limit of {MAX_SPEC_LENGTH}."
        )
    try:
        return UserMatchSpec(_parse_fields(text))
    except (ValueError, re.error, InvalidMatchSpecError) as error:
        if "/" in text or "@" in text:  # the message omits `text`, which may contain credentials
            raise InputError(
                "a SPEC with a URL is not a conda spec. Expected CHANNEL::NAME, or the URL of a "
                "package file. Pass a channel's URL with --channel."
            ) from None
        raise InputError(f"{text!r} is not a conda spec, such as numpy>=2: {error}") from None


def _parse_fields(text: str) -> dict[str, str]:
    text = text.partition("#")[0].partition(" if ")[0].strip()
    if text.endswith("@"):
        return {"name": "*", "track_features": text[:-1]}
    if file_match := _PACKAGE_FILE_PATTERN.fullmatch(text):
        location, file_name, name, version, build = file_match.groups()
        fields = {"name": name.lower(), "version": version, "build": build, "fn": file_name}
        return fields | _parse_channel(location or "")
    text, bracket_fields = _split_brackets(text)
    *qualifiers, text = text.rsplit(":", 2)  # CHANNEL:NAMESPACE:NAME, and conda ignores NAMESPACE
    fields = _parse_channel(qualifiers[0] if len(qualifiers) == 2 else "")
    fields |= _parse_channel(bracket_fields.pop("channel", ""))
    name_match = _NAME_PATTERN.fullmatch(text)
    if not name_match or "/" in "".join([*qualifiers[-1:], name_match[1]]):
        raise ValueError("the package name is missing")
    fields["name"] = name_match[1].lower()
    if version := name_match[2].strip():
        if build_match := _BUILD_PATTERN.search(version):
            version, fields["build"] = version[: build_match.start()], build_match[1].strip()
        fields["version"] = _normalize_version(version, has_build=bool(build_match))
    return fields | bracket_fields


def _split_brackets(text: str) -> tuple[str, dict[str, str]]:
    """Return `text` without `[key=value, ...]` and `(optional)`, and the bracketed fields.

    As in conda, a `name` in brackets is ignored.
    """
    head, bracket, tail = text.partition("[")
    items, closing_bracket, tail = tail.rpartition("]")
    if bracket and not closing_bracket:
        raise ValueError("[ has no closing ]")
    if _BRACKET_ITEM_PATTERN.sub("", items).strip(", "):
        raise ValueError("expected key=value in the brackets")
    fields = {}
    for key, *values in _BRACKET_ITEM_PATTERN.findall(items):
        if not (value := "".join(values)):
            raise ValueError(f"{key} has no value")
        if key in (*_FIELDS, "channel"):
            fields[key] = strip_credentials(value) if key == "url" else value
        elif key not in ("name", "optional", "target"):
            raise ValueError(f"{key} is not one of channel, {', '.join(_FIELDS)}")
    if "version" in fields:
        fields["version"] = _normalize_version(fields["version"], has_build=False)
    return re.sub(r"\s*\((?:optional|target=)[^()]*\)$", "", head + tail), fields


def _normalize_version(version: str, *, has_build: bool) -> str:
    """`=1.2` is the series 1.2, except before a build string, where it is exactly 1.2."""
    version = version.replace(" ", "")
    bare_version = version.lstrip("=")
    if bare_version == version or not bare_version:
        return version
    if version.startswith("==") and not has_build:
        return bare_version
    if re.search("[=,|]", bare_version):
        return version
    return bare_version if has_build or bare_version.endswith("*") else f"{bare_version}*"


def _parse_channel(location: str) -> dict[str, str]:
    """Return the `channel` and `subdir` fields that `location` specifies."""
    location = (strip_credentials(location) if "://" in location else location).rstrip("/")
    if "@" in location and not location.startswith(("/", ".", "file:")):
        raise ValueError("the channel has credentials and no scheme")
    parent, _, last_segment = location.rpartition("/")
    fields = (
        {"channel": parent, "subdir": last_segment}
        if last_segment in _SUBDIRS
        else {"channel": location}
    )
    return {key: value for key, value in fields.items() if value not in ("", "*")}


def _format_brackets(name: str, fields: Mapping[str, str]) -> str:
    items = ",".join(
        f"{key}={value}" if value.startswith("[") else f'{key}="{value}"'
        for key, value in fields.items()
    )
    return f"{name}[{items}]" if items else name


def _get_field(record: PackageRecord, key: str) -> Any:
    value = getattr(record, "file_name" if key == "fn" else key, None)
    return value.hex() if isinstance(value, bytes) else value


def _split_features(features: str | list[str] | None) -> set[str]:
    text = " ".join(features) if isinstance(features, list) else features or ""
    return set(text.replace(",", " ").split())
