"""Extract a credential from a URL, or find it where conda, pixi and rattler-build store it."""

import base64
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, unquote, urlsplit

from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.location import CONDA_TOKEN_PATTERN, Location
from toolkit.network import netrc
from toolkit.network.client_config import get_client_config

_DEFAULT_AUTH_FILE = "~/.rattler/credentials.json"


@dataclass(frozen=True)
class Credential:
    auth_type: Literal["basic", "bearer", "token"]  # "token" is a conda token, sent in the path
    secret: str = field(repr=False)
    source: str  # where it was found, for error messages
    username: str = field(default="", repr=False)
    path_prefix: str = ""  # the part of the URL's path that precedes a conda token

    def __post_init__(self) -> None:
        if self.auth_type != "basic" and not re.fullmatch(r"[!-~]+", self.secret):
            raise InputError(
                f"the token in {self.source} is empty or invalid, expected printable ASCII "
                "characters with no whitespace."
            )

    @property
    def authorization_header(self) -> str | None:
        """The value of the `Authorization` header, or None for a conda token."""
        if self.auth_type == "basic":
            return format_basic_authorization(self.username, self.secret)
        return f"Bearer {self.secret}" if self.auth_type == "bearer" else None

    def add_token(self, url: str) -> str:
        """Return `url` with the conda token, if this is one. The result must never be displayed."""
        parts = urlsplit(url)
        if self.auth_type != "token" or not parts.path.startswith(self.path_prefix):
            return url
        suffix = parts.path.removeprefix(self.path_prefix)
        return parts._replace(path=f"{self.path_prefix}/t/{quote(self.secret)}{suffix}").geturl()


def format_basic_authorization(username: str, password: str) -> str:
    userinfo = f"{username}:{password}".encode(errors="surrogateescape")
    return f"Basic {base64.b64encode(userinfo).decode()}"


def split_credential(location: Location) -> tuple[str, Credential | None]:
    """Return an http or https URL without its credential, and the credential.

    The query is preserved. Error messages do not quote the URL.
    """
    try:
        parts = urlsplit(location.get_raw_value().strip())
        # An unescaped / ? or # in a password ends the authority early, so the @ comes after it.
        is_truncated = ":" in parts.netloc and "@" in parts.path + parts.query + parts.fragment
        if is_truncated or not parts.hostname or parts.port == 0:
            raise ValueError
    except ValueError:
        raise InputError(
            "the URL has no valid host and port. In a password or a path, write / ? # @ [ ] as "
            "%2F %3F %23 %40 %5B %5D."
        ) from None
    path, credential = parts.path, None
    if match := re.search(CONDA_TOKEN_PATTERN, path):
        path_prefix = path[: match.start()]
        path = path_prefix + path[match.end() :]
        credential = Credential("token", unquote(match[1]), "the URL", path_prefix=path_prefix)
    if parts.username is not None:
        if credential:
            raise InputError("the URL contains both a password and a /t/ token. Remove one.")
        password, username = unquote(parts.password or ""), unquote(parts.username)
        credential = Credential("basic", password, "the URL", username)
    address = parts.netloc.rpartition("@")[2].lower()
    return parts._replace(netloc=address, path=path, fragment="").geturl(), credential


def find_stored_credential(
    context: Context, url: str, *, allow_password: bool = True
) -> Credential | None:
    """Return the first credential for the host of `url` in an auth file, `.netrc` or the keyring.

    Without `allow_password`, only tokens are considered.
    """
    parts = urlsplit(url)
    host = parts.hostname or ""
    labels = host.split(".")
    wildcards = [f"*.{'.'.join(labels[index:])}" for index in range(len(labels) - 1)]
    keys = list(dict.fromkeys([parts.netloc, host, *wildcards]))
    for entry, source in iter_auth_file_entries(context, keys):
        credential = _parse_entry(entry, source)
        if allow_password or credential.auth_type != "basic":
            return credential
    if allow_password:
        return _find_netrc_credential(host) or _find_keyring_credential(keys)
    token = _find_keyring_credential(keys)
    return token if token and token.auth_type != "basic" else None


def iter_auth_file_entries(context: Context, keys: list[str]) -> Iterator[tuple[Any, str]]:
    """Yield each entry for one of `keys` in rattler's auth files, with the path of its file."""
    explicit_file = os.environ.get("RATTLER_AUTH_FILE")
    if explicit_file and not Path(explicit_file).expanduser().exists():
        raise InputError(f"RATTLER_AUTH_FILE is {explicit_file}, which does not exist.")
    pixi_file = get_client_config(context).pixi.get("authentication-override-file")
    for raw_path in filter(None, (explicit_file, pixi_file, _DEFAULT_AUTH_FILE)):
        if (path := Path(raw_path).expanduser()).exists():
            document = _parse_json_object(path.read_bytes(), str(path))
            entries = {key.strip().lower(): entry for key, entry in document.items()}
            yield from ((entries[key], str(path)) for key in keys if key in entries)


def _parse_json_object(content: str | bytes, source: str) -> dict[str, Any]:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        position = f" (line {error.lineno})" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{source} is not valid JSON{position}.") from None
    if not isinstance(document, dict):
        raise InputError(f"{source} must contain a JSON object, got {type(document).__name__}.")
    return document


def _parse_entry(entry: object, source: str) -> Credential:
    match entry:
        case {"BearerToken": str(token)} | {"OAuth": {"access_token": str(token)}}:
            return Credential("bearer", token.strip(), source)
        case {"CondaToken": str(token)}:
            return Credential("token", token.strip(), source)
        case {"BasicHTTP": {"username": str(username), "password": str(password)}}:
            return Credential("basic", password, source, username)
    raise InputError(
        f'the host\'s entry in {source} must be {{"BearerToken": "..."}}, {{"CondaToken": "..."}} '
        'or {"BasicHTTP": {"username": "...", "password": "..."}}.'
    )


def _find_netrc_credential(host: str) -> Credential | None:
    path = Path(os.environ.get("NETRC") or "~/.netrc").expanduser()
    if not (userinfo := netrc.find_credentials(path, host)):
        return None
    username, password = userinfo
    return Credential("basic", password, str(path), username)


def _find_keyring_credential(keys: list[str]) -> Credential | None:
    """Return the credential that `pixi auth login` or `rattler-build auth login` stored."""
    try:
        import keyring
    except ModuleNotFoundError:  # the error for a 401 or 403 then names the extra
        return None
    try:
        entry = next(filter(None, (keyring.get_password("rattler", key) for key in keys)), None)
    except keyring.errors.KeyringError:  # there is no keyring, or it is locked
        return None
    if not entry:
        return None
    return _parse_entry(_parse_json_object(entry, "the keyring's entry"), "the keyring")
