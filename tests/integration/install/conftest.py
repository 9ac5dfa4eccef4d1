from helpers.channel_fixtures import (
    installer,
    isolated_user,
    original_environment,
    shared_cache,
    stub_conda_forge,
)
from helpers.install_fixtures import conda, micromamba, prefix, private_channel, small_disk

__all__ = [
    "conda",
    "installer",
    "isolated_user",
    "micromamba",
    "original_environment",
    "prefix",
    "private_channel",
    "shared_cache",
    "small_disk",
    "stub_conda_forge",
]
