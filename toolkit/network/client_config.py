"""The user's network settings: offline mode, proxies and TLS.

Each `Context` has its own. No file is read, and little is imported, until a setting is used.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolkit.core import progress
from toolkit.core.cache import get_cache_directory
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.filesystem import compute_short_hash, write_with_lock
from toolkit.network.conda_config import load_conda_config, parse_boolean
from toolkit.network.pixi_config import load_pixi_config

if TYPE_CHECKING:
    import ssl

    from toolkit.network.proxies import ProxyConfig

_CA_BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")  # conda and pip read them
_MAMBA_SSL_VALUES = {"<false>": "false", "<system>": "true"}


def get_client_config(context: Context) -> ClientConfig:
    return context.get_resource(ClientConfig)


class ClientConfig:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._ssl_context: ssl.SSLContext | None = None
        self._ssl_context_lock = threading.Lock()

    @cached_property
    def conda(self) -> dict[str, Any]:
        """The merged settings of conda and mamba."""
        return load_conda_config(self._context.target_prefix)

    @cached_property
    def pixi(self) -> dict[str, Any]:
        """The merged settings of pixi."""
        return load_pixi_config()

    @property
    def has_custom_settings(self) -> bool:
        """Whether a setting applies that the proxy variables and SSL_CERT_FILE do not express."""
        return bool(
            self.conda.get("proxy_servers")
            or self.pixi.get("proxy-config")
            or self.conda.get("client_ssl_cert")
            or self.extra_ca_paths
            or not self.verify_tls
            or self.is_offline
        )

    @cached_property
    def is_offline(self) -> bool:
        """Whether --offline or conda's `offline` setting forbids every request."""
        if self._context.offline:
            return True
        raw_value = self.conda.get("offline") or "false"
        if (is_offline := parse_boolean(raw_value)) is None:
            raise InputError(f"conda's setting offline is {raw_value!r}, expected true or false.")
        return is_offline

    def select_proxy(self, url: str) -> str | None:
        """Return the URL of the proxy for `url`, or None for a direct connection."""
        return self._proxy_config.select_proxy(url)

    @property
    def client_certificate(self) -> tuple[Path | None, Path | None]:
        """The paths of the TLS client certificate and of its private key."""
        values = (self.conda.get(name) for name in ("client_ssl_cert", "client_ssl_cert_key"))
        certificate_path, key_path = (
            _expand_path(value) if value and value.lower() != "none" else None for value in values
        )
        return certificate_path, key_path

    @cached_property
    def verify_tls(self) -> bool:
        if self._ssl_verify is False or self.pixi.get("tls-no-verify"):
            progress.log_notice(
                "TLS certificates are not checked, because of conda's ssl_verify or pixi's "
                "tls-no-verify."
            )
            return False
        return True

    @cached_property
    def extra_ca_paths(self) -> list[Path]:
        """The CA bundles and directories to trust in addition to OpenSSL's defaults."""
        values = [os.environ.get(variable, "") for variable in _CA_BUNDLE_VARIABLES]
        raw_paths = list(filter(os.path.exists, values))
        if isinstance(self._ssl_verify, str):
            raw_paths.append(self._ssl_verify)
        default_path = os.environ.get("SSL_CERT_FILE")
        return [_expand_path(path) for path in dict.fromkeys(raw_paths) if path != default_path]

    def get_ssl_context(self) -> ssl.SSLContext:
        """Return the shared context. Loading certificates is slow, so only one thread does it."""
        with self._ssl_context_lock:
            self._ssl_context = self._ssl_context or self._create_ssl_context()
            return self._ssl_context

    @cached_property
    def ca_bundle(self) -> Path | None:
        """A file with every trusted certificate, for other tools. None without `extra_ca_paths`."""
        if not self.extra_ca_paths:
            return None
        import ssl

        certificates = self.get_ssl_context().get_ca_certs(binary_form=True)
        content = "".join(map(ssl.DER_cert_to_PEM_cert, certificates))
        # get_ca_certs omits the contents of directories, and self-signed server certificates.
        for ca_path in self.extra_ca_paths:
            for path in sorted(ca_path.glob("*.[0-9]")) if ca_path.is_dir() else [ca_path]:
                content += f"{path.read_text('ascii', errors='ignore')}\n"
        bundle_path = get_cache_directory("certificates") / f"{compute_short_hash(content)}.pem"
        write_with_lock(bundle_path, content.encode())
        return bundle_path

    def to_environment(self) -> dict[str, str]:
        """Return the proxy and CA settings as variables that pip, conda and rattler-build read."""
        env = self._proxy_config.to_environment()
        if self.ca_bundle:
            env |= dict.fromkeys(("SSL_CERT_FILE", *_CA_BUNDLE_VARIABLES), str(self.ca_bundle))
        return env

    @cached_property
    def _proxy_config(self) -> ProxyConfig:
        from toolkit.network.proxies import ProxyConfig

        return ProxyConfig(self.conda.get("proxy_servers", {}), self.pixi.get("proxy-config", {}))

    @cached_property
    def _ssl_verify(self) -> bool | str:
        """conda's `ssl_verify`: a boolean, or the path of a bundle. An empty value means true."""
        value = os.path.expandvars(self.conda.get("ssl_verify") or "").strip()
        if value in ("", "truststore"):
            return True
        is_enabled = parse_boolean(_MAMBA_SSL_VALUES.get(value, value))
        return value if is_enabled is None else is_enabled

    def _create_ssl_context(self) -> ssl.SSLContext:
        import ssl

        ssl_context = ssl.create_default_context()
        if not self.verify_tls:
            ssl_context.check_hostname, ssl_context.verify_mode = False, ssl.CERT_NONE
        for ca_path in self.extra_ca_paths:
            with _translate_pem_errors(ca_path):
                if ca_path.is_dir():
                    ssl_context.load_verify_locations(capath=ca_path)
                else:
                    ssl_context.load_verify_locations(cafile=ca_path)
        certificate_path, key_path = self.client_certificate
        if certificate_path:
            with _translate_pem_errors(certificate_path):
                ssl_context.load_cert_chain(certificate_path, key_path, password="")
        return ssl_context


def _expand_path(raw_path: str) -> Path:
    return Path(os.path.expandvars(raw_path)).expanduser()


@contextlib.contextmanager
def _translate_pem_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot read {path}, from conda's TLS settings, as a PEM file: {error.strerror}"
        ) from None
