"""A local path or a URL. This is the only module that decides which of the two a string is.

`toolkit --help` loads this module, so its patterns are compiled only when they are used.
"""

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from toolkit.core.errors import InputError

# A conda token, which may appear anywhere in the path.
CONDA_TOKEN_PATTERN = r"/t/([^/\s?#]+)"
# `Path` turns `://` into `:/`. A scheme has at least two letters, unlike a Windows drive.
REMOTE_SCHEME_PATTERN = r"(?i:\b(?!file:)[a-z][a-z0-9+]{1,30}://|\b(?:https?|s3|rediss?|ftp):/)"
# A domain name, an IPv4 address or `name:port`, followed by a path or a query.
HOST_PATTERN = (
    r"(?<![\w.-])(?:(?:[a-z0-9-]{1,63}\.){1,9}(?:[a-z]{2,8}|\d{1,3})|[a-z0-9.-]{1,255}:\d{1,5})"
    r"(?=[/?])"
)
_VARIABLE_PATTERN = r"\$(\w+)|\$\{(\w+)\}"
# These forms must name a variable that is set. Any other `$` may be part of a password.
_REQUIRED_VARIABLE_PATTERN = r"\$\{(\w+)\}|(?:^|(?<=[:/]))\$([A-Z_][A-Z0-9_]*)(?=[:/@]|$)"


class Location:
    """A path or URL as the user gave it. The constructor validates and expands nothing.

    `str()` and `repr()` omit the userinfo, conda token, query and fragment. Only one method returns
    them. This is not a dataclass, so that `asdict` and JSON output cannot reach the raw value.
    """

    __slots__ = ("_raw_value",)

    def __init__(self, value: str | os.PathLike[str]) -> None:
        self._raw_value = os.fspath(value)

    def __str__(self) -> str:
        if self.is_url or self.resembles_url:
            return strip_credentials(self._raw_value)
        return self._raw_value

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Location) and self._raw_value == other._raw_value

    def __hash__(self) -> int:
        return hash(self._raw_value)

    def get_raw_value(self) -> str:
        """Return the raw value, with any credentials. Never log it or put it in a message."""
        return self._raw_value

    @property
    def is_url(self) -> bool:
        """Whether the value starts with `SCHEME://`, including `file://`."""
        return bool(re.match(r"[A-Za-z][A-Za-z0-9+]*://", self._raw_value))

    @property
    def scheme(self) -> str:
        """The scheme in lowercase, such as `s3` or `quetz+https`. A path has the scheme `file`."""
        return self._raw_value.partition("://")[0].lower() if self.is_url else "file"

    @property
    def is_local(self) -> bool:
        """Whether the value is a path or a `file://` URL."""
        return self.scheme == "file"

    @property
    def is_http(self) -> bool:
        return self.scheme in ("http", "https")

    @property
    def resembles_url(self) -> bool:
        """Whether the value is a URL, or has a URL's credentials without a valid scheme."""
        patterns = (
            rf"\s*(?:{REMOTE_SCHEME_PATTERN}|(?i:file://))",
            r"(?s)[^/]*:.*@",
            rf"\s*{HOST_PATTERN}.*(?:{CONDA_TOKEN_PATTERN}|\?\w+=)",
        )
        return any(re.match(pattern, self._raw_value) for pattern in patterns)

    @property
    def may_be_url(self) -> bool:
        """Like `resembles_url`, but also true if the first path segment contains `:` or `@`."""
        return self.resembles_url or bool(re.match(r"[^/]*[:@]", self._raw_value))

    @property
    def has_credentials(self) -> bool:
        """Whether a remote URL contains userinfo, a conda token or a query."""
        return str(self).partition("#")[0].strip() != self._raw_value.partition("#")[0].strip()

    def split_service(self) -> tuple[str | None, "Location"]:
        """Return the service in `SERVICE+SCHEME://...`, or None, and the URL without it."""
        service, separator, _ = self.scheme.partition("+")
        if not separator:
            return None, self
        return service, Location(self._raw_value.partition("+")[2])

    def to_path(self, *, strict: bool = True) -> Path:
        """Return the absolute path of a local location, with `~` and symlinks resolved.

        Raise `InputError` for a remote URL, and with `strict` for any value that `may_be_url`.
        """
        if self._raw_value.lower().startswith("file:///" if strict else "file:"):
            return Path(unquote(urlsplit(self._raw_value).path)).resolve()
        if not self.is_local or (strict and self.may_be_url):
            # The value is omitted, because its credentials cannot be identified reliably.
            raise InputError(
                "the location looks like a URL with a missing or mistyped scheme. Start it with "
                "https://, s3:// or file:///, or with ./ if it is a directory."
            )
        return Path(self._raw_value).expanduser().resolve()


def strip_credentials(url: str) -> str:
    """Return `url` without its userinfo, conda token, query and fragment.

    `url` is treated as a URL even if it has no scheme. A `file://` URL is returned unchanged.
    """
    scheme, separator, remainder = url.strip().partition("://")
    if not separator:
        scheme, remainder = "", scheme
    if scheme.lower() == "file":
        return url
    remainder = re.sub(r"(?s)^(?:[^/:\[]*:.*|[^/?#]*)@", "", remainder)
    remainder = re.sub(r"(?s)[?#].*", "", remainder)
    return scheme + separator + re.sub(CONDA_TOKEN_PATTERN, "", remainder, count=1)


def expand_variables(location: str) -> str:
    """Substitute `$NAME` and `${NAME}` in a URL. A path is returned unchanged.

    A value that is substituted into the userinfo is percent-encoded.
    """
    if "$" not in location or not ("://" in location or location.startswith("$")):
        return location
    for match in re.finditer(_REQUIRED_VARIABLE_PATTERN, location):
        if (name := match[1] or match[2]) not in os.environ:
            raise InputError(
                f"a URL contains the variable {name}, which is not set. Set it, or write a "
                "literal $ as %24."
            )
    userinfo = re.match(r"[^/]*://[^/]*@", location)

    def get_replacement(match: re.Match[str]) -> str:
        if (value := os.environ.get(match[1] or match[2])) is None:
            return match[0]
        return quote(value, safe="%:") if userinfo and match.start() < userinfo.end() else value

    return re.sub(_VARIABLE_PATTERN, get_replacement, location)
