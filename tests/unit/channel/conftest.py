from helpers.channel_fixtures import (  # noqa: F401
    directory_target,
    installer,
    isolated_user,
    original_environment,
    stub_conda_forge,
)
from helpers.publishing_fixtures import (  # noqa: F401
    base_channel,
    release_files,
    signed_staging,
    staging,
)
