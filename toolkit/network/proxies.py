"""Select the proxy for a URL from conda's settings, the environment and pixi's settings."""

import contextlib
import ipaddress
import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from toolkit.core.errors import InputError
from toolkit.core.location import Location, expand_variables

_SCHEME_KEYS = ("http", "https", "all")


class ProxyConfig:
    """In descending precedence: conda's `proxy_servers`, the environment, pixi's settings."""

    def __init__(
        self, proxy_servers: Mapping[str, str | None], pixi_proxies: Mapping[str, Any]
    ) -> None:
        from urllib.request import getproxies_environment

        # The keys are SCHEME or SCHEME://HOST. An empty value means a direct connection.
        self._proxies = _select_scheme_keys(getproxies_environment())
        self._no_proxy = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
        if not self._proxies:
            self._proxies = _select_scheme_keys(pixi_proxies)
            hosts = [*map(str, pixi_proxies.get("non-proxy-hosts", [])), self._no_proxy]
            self._no_proxy = ",".join(filter(None, hosts))
        for key, proxy in proxy_servers.items():
            if proxy is None or proxy.lower() == "none":
                self._proxies.pop(key, None)
            elif key == "no_proxy":
                self._no_proxy = os.path.expandvars(proxy)
            else:
                self._proxies[key.rstrip("/")] = "" if proxy.lower() == "false" else proxy

    def select_proxy(self, url: str) -> str | None:
        """Return the proxy's URL, or None for a direct connection."""
        parts = urlsplit(url)
        scheme, host = parts.scheme, parts.hostname or ""
        keys = f"{scheme}://{host}", scheme, f"all://{host}", "all"
        key = next((key for key in keys if key in self._proxies), None)
        if not key or _matches_no_proxy(host, parts.port, self._no_proxy):
            return None
        if not (proxy := self._get_proxy_url(key)):
            return None
        if not (location := Location(proxy)).is_http:
            raise InputError(
                f"the proxy for {host} must be an http:// or https:// URL, got {location.scheme}://."
            )
        return proxy

    def to_environment(self) -> dict[str, str]:
        """Return the settings as environment variables, which cannot express per-host proxies."""
        values = {key: self._get_proxy_url(key) for key in _SCHEME_KEYS} | {"no": self._no_proxy}
        return {
            name: value
            for key, value in values.items()
            for name in (f"{key}_proxy", f"{key.upper()}_PROXY")
            if value or name in os.environ  # an empty value overrides the inherited one
        }

    def _get_proxy_url(self, key: str) -> str:
        proxy = expand_variables(self._proxies.get(key, ""))
        return proxy if not proxy or Location(proxy).is_url else f"http://{proxy}"


def _select_scheme_keys(proxies: Mapping[str, object]) -> dict[str, str]:
    return {key: str(url) for key, url in proxies.items() if key in _SCHEME_KEYS}


def _matches_no_proxy(host: str, port: int | None, no_proxy: str) -> bool:
    """An entry is `*`, a domain with an optional port, an IP address or a CIDR range."""
    for entry in re.findall(r"[^,\s]+", no_proxy.lower()):
        suffix = f".{entry.lstrip('.')}"
        if entry == "*" or f".{host}".endswith(suffix) or f".{host}:{port}".endswith(suffix):
            return True
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False):
                return True
    return False
