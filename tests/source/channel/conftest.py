from helpers.channel_fixtures import (  # noqa: F401
    isolated_user,
    original_environment,
    shared_cache,
    stub_conda_forge,
)
from helpers.client_fixtures import client_cache, client_directory  # noqa: F401
from helpers.server_fixtures import nginx  # noqa: F401
