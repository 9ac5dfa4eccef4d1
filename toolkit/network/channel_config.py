"""Resolve channel names to URLs as conda does, and apply its allowlist and denylist."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from toolkit.core.errors import InputError
from toolkit.core.location import Location, strip_credentials

_DEFAULT_CHANNEL_NAMES = ("pkgs/main", "pkgs/r")


class ChannelConfig:
    """URLs are returned as configured, with credentials and with variables not yet expanded."""

    def __init__(self, conda_config: Mapping[str, Any], default_alias: str) -> None:
        self._config = conda_config
        self._alias = (conda_config.get("channel_alias") or default_alias).rstrip("/")
        self._multichannels: dict[str, list[str]] = {
            "defaults": conda_config.get("default_channels", []),
            **conda_config.get("custom_multichannels", {}),
        }
        # For each name, the URL that the name is appended to.
        self._base_urls: dict[str, str] = {}
        for members in self._multichannels.values():
            self._base_urls.update(map(self._split_member, members))
        for name, url in conda_config.get("custom_channels", {}).items():
            self._base_urls[name.strip("/")] = url.rstrip("/") if _is_url(url) else self._alias

    def resolve_channel(self, channel: str) -> list[str]:
        """Return the URL of a channel name, path or URL. A multichannel has several."""
        if _is_url(channel):
            return [channel.rstrip("/")]
        name = os.path.expandvars(channel).rstrip("/")
        if name.startswith(("/", "./", "../", "~")):
            return [Path(name).expanduser().resolve().as_uri()]
        if name in self._multichannels:
            return [
                member.rstrip("/") if _is_url(member) else f"{self._alias}/{member.strip('/')}"
                for member in self._multichannels[name]
            ]
        parent = name
        while parent and parent not in self._base_urls:
            parent = parent.rpartition("/")[0]
        return [f"{self._base_urls.get(parent, self._alias)}/{name}"]

    def find_listed_url(self, name: str) -> str | None:
        """Return the first URL under `channels` or `default_channels` that ends in `name`."""
        channels = [*self._config.get("channels", []), *self._multichannels["defaults"]]
        urls = (channel for channel in channels if _is_url(channel))
        return next((url for url in urls if _normalize_url(url).endswith(f"/{name}")), None)

    def validate_url(self, url: str) -> None:
        """Raise `InputError` if conda would not read the channel at `url`."""
        if self._is_listed(url, "denylist_channels"):
            reason = "is in conda's denylist_channels"
        elif self._config.get("allowlist_channels") and not self._is_listed(
            url, "allowlist_channels"
        ):
            reason = "is not in conda's allowlist_channels"
        else:
            return
        raise InputError(
            f"the channel {_normalize_url(url)} {reason}. Change that setting, or use a "
            "permitted channel: --mirror replaces conda-forge."
        )

    def get_canonical_name(self, channel: str) -> str:
        """Return conda's name for `channel`: its short name if it has one, or else its URL."""
        name = url = strip_credentials(channel).rstrip("/")
        has_short_name = True
        if Location(url).is_url:
            name, url, has_short_name = self._parse_channel_url(url)
        multichannels = {
            **self._config.get("custom_multichannels", {}),
            "defaults": self._config.get("default_channels") or _DEFAULT_CHANNEL_NAMES,
        }
        for multichannel, members in multichannels.items():
            if {name, url} & {strip_credentials(member).rstrip("/") for member in members}:
                return str(multichannel)
        return name if has_short_name else url

    def _parse_channel_url(self, url: str) -> tuple[str, str, bool]:
        """Return the channel's name, its decoded URL, and whether the name alone identifies it."""
        scheme, _, address = url.partition("://")
        custom_channels = self._config.get("custom_channels", {})
        roots = [
            _strip_scheme(base_url)
            for name, base_url in custom_channels.items()
            if base_url and f"{address}/".startswith(f"{_strip_scheme(base_url)}/{name}/")
        ]
        if address.startswith(f"{_strip_scheme(self._alias)}/"):
            roots.append(_strip_scheme(self._alias))
        default_root = address.rpartition("/")[0] if scheme == "file" else address.split("/")[0]
        root = roots[0] if roots else default_root
        name = unquote(address.removeprefix(root).strip("/"))
        has_short_name = bool(roots) or name.partition("/")[0] in custom_channels
        return name, f"{scheme}://{root}/{name}".rstrip("/"), has_short_name

    def _is_listed(self, url: str, parameter: str) -> bool:
        return any(
            _normalize_url(listed_url) == _normalize_url(url)
            for channel in self._config.get(parameter, [])
            for listed_url in self.resolve_channel(channel)
        )

    def _split_member(self, member: str) -> tuple[str, str]:
        """Return the name that conda derives from a multichannel's member, and its base URL."""
        if not _is_url(member):
            return member.strip("/"), self._alias
        url, alias = _normalize_url(member), _normalize_url(self._alias)
        name = url.removeprefix(alias) if url.startswith(f"{alias}/") else urlsplit(url).path
        return name.strip("/"), member.rstrip("/").removesuffix(name)


def _is_url(channel: str | None) -> bool:
    """An unset variable at the start counts too, so that expanding it reports the error."""
    expanded = os.path.expandvars(channel or "")
    return expanded.startswith("$") or Location(expanded).is_url


def _strip_scheme(url: str) -> str:
    """Return the host and path of `url`, with its variables expanded."""
    return strip_credentials(os.path.expandvars(url)).rpartition("://")[2].rstrip("/")


def _normalize_url(url: str) -> str:
    """Expand variables, and remove credentials, percent-encoding and a platform subdirectory."""
    scheme, separator, remainder = unquote(strip_credentials(os.path.expandvars(url))).partition(
        "://"
    )
    host, _, path = remainder.partition("/")
    parent, _, last_segment = f"/{path}".rstrip("/").rpartition("/")
    is_subdir = re.fullmatch(r"noarch|(linux|osx|win)-(\d+|aarch64|arm64|ppc64le)", last_segment)
    path = parent if is_subdir else f"{parent}/{last_segment}"
    return f"{scheme}{separator}{host}".lower() + path.rstrip("/")
