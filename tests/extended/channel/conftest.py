from helpers.channel_fixtures import (  # noqa: F401
    directory_target,
    isolated_user,
    original_environment,
    shared_cache,
    stub_conda_forge,
)
from helpers.client_fixtures import client_cache, client_directory  # noqa: F401
from helpers.publishing_fixtures import release_files  # noqa: F401
from helpers.server_fixtures import conda_index, minio, s3_target, target_location  # noqa: F401
