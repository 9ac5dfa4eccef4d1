from helpers.channel_fixtures import (  # noqa: F401
    directory_target,
    installer,
    isolated_user,
    original_environment,
    shared_cache,
    stub_conda_forge,
)
from helpers.publishing_fixtures import (  # noqa: F401
    base_channel,
    release_files,
    signed_staging,
    staging,
)
from helpers.server_fixtures import (  # noqa: F401
    conda_index,
    minio,
    nginx,
    s3_target,
    target_location,
)
