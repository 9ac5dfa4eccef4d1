from helpers.channel_fixtures import (  # noqa: F401
    installer,
    isolated_user,
    original_environment,
    stub_conda_forge,
)
from helpers.network_fixtures import (  # noqa: F401
    blocked_internet,
    private_channel,
    private_installer,
)
