from helpers.channel_fixtures import (  # noqa: F401
    installer,
    isolated_user,
    original_environment,
    shared_cache,
    stub_conda_forge,
)
from helpers.network_fixtures import (  # noqa: F401
    blocked_internet,
    mirror_server,
    private_channel,
    private_installer,
)
from helpers.server_fixtures import minio, nginx, s3_target  # noqa: F401
