from helpers.channel_fixtures import (
    isolated_user,
    original_environment,
    shared_cache,
    stub_conda_forge,
)

__all__ = ["isolated_user", "original_environment", "shared_cache", "stub_conda_forge"]
