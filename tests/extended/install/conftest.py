from helpers.channel_fixtures import isolated_user, original_environment, stub_conda_forge
from helpers.install_fixtures import conda, micromamba, prefix, small_disk

__all__ = [
    "conda",
    "isolated_user",
    "micromamba",
    "original_environment",
    "prefix",
    "small_disk",
    "stub_conda_forge",
]
