"""conda-forge, read directly or through the user's mirrors."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from toolkit.conda.channels import get_channel_url
from toolkit.core.context import Context
from toolkit.core.location import Location
from toolkit.network.channel_config import ChannelConfig
from toolkit.network.client_config import get_client_config
from toolkit.network.download import download_file, ensure_download
from toolkit.network.mirrors import MirroredChannel

if TYPE_CHECKING:
    from toolkit.network.mirror_proxy import MirrorProxy

CONDA_FORGE = "conda-forge"
CONDA_FORGE_URL = get_channel_url(CONDA_FORGE).rstrip("/")
DEFAULT_CHANNEL_ALIAS = CONDA_FORGE_URL.removesuffix(f"/{CONDA_FORGE}")


class PublicChannel(MirroredChannel):
    def __init__(self, context: Context) -> None:
        super().__init__(context, CONDA_FORGE_URL)
        self._context = context
        self._record_url_prefix = get_channel_url(self.url)
        self._mirror_proxy: MirrorProxy | None = None
        self._lock = threading.Lock()

    @property
    def requires_mirror_proxy(self) -> bool:
        """Whether py-rattler needs more than `url` and the environment to read the channel."""
        if Location(self.url).is_local:
            return False
        config = get_client_config(self._context)
        return config.has_custom_settings or not self.is_single_anonymous_url

    def ensure_mirror_proxy(self) -> "MirrorProxy":
        """Return the mirror proxy, which starts on first use and stops with the context."""
        from toolkit.network.mirror_proxy import MirrorProxy

        with self._lock:
            if not self._mirror_proxy:
                mirror_proxy = MirrorProxy(self._context, self)
                self._mirror_proxy = self._context.exit_stack.enter_context(mirror_proxy)
            return self._mirror_proxy

    def get_builder_url(self) -> str:
        """Return the channel URL for a builder. It reveals no mirror's address or credential."""
        if self.is_mirrored or self.requires_mirror_proxy:
            return self.ensure_mirror_proxy().url
        return CONDA_FORGE_URL

    def find_key(self, url: str) -> str | None:
        """Return the path of `url` relative to the mirror or to conda-forge, if it is in either."""
        for prefix in self._record_url_prefix, f"{CONDA_FORGE_URL}/":
            if url.startswith(prefix):
                return url.removeprefix(prefix)
        return None

    def download_file(self, url: str, sha256: str | None = None) -> Path:
        """Like `network.download.download_file`, but read a conda-forge `url` from the mirror."""
        if (key := url.removeprefix(f"{CONDA_FORGE_URL}/")) == url:
            return download_file(self._context, Location(url), sha256)
        return ensure_download(lambda: (f"{self.url}/{key}", self.stream(key)), sha256)


def get_public_channel(context: Context) -> PublicChannel:
    return context.get_resource(PublicChannel)


def get_channel_config(context: Context) -> ChannelConfig:
    return ChannelConfig(get_client_config(context).conda, DEFAULT_CHANNEL_ALIAS)


def validate_channel(context: Context, url: str) -> None:
    """Raise `InputError` if conda's allowlist or denylist forbids reading the channel at `url`."""
    get_channel_config(context).validate_url(url)
