from helpers.channel_fixtures import (
    installer,
    isolated_user,
    original_environment,
    stub_conda_forge,
)
from helpers.install_fixtures import prefix, private_channel

__all__ = [
    "installer",
    "isolated_user",
    "original_environment",
    "prefix",
    "private_channel",
    "stub_conda_forge",
]
