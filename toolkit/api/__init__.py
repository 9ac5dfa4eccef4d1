"""One function for each command. The command line only calls these.

Keyword arguments are named after the flags, with `_` for `-`. A setting that is left at None comes
from `toolkit.toml` or the file that `config` names, or else has its default. Each function returns
the result that --json prints. A command that cannot run raises a `ToolkitError`. One that ran and
found an error returns a result whose `ok` is false.

Each function imports its implementation when it is called, so that a command starts quickly.
"""

from toolkit.api.building import build, generate, make_wheels, variants
from toolkit.api.channels import channel_list, channel_unyank, channel_yank, publish
from toolkit.api.diagnostics import doctor, verify
from toolkit.api.feedstocks import (
    feedstock_bump,
    feedstock_init,
    feedstock_lint,
    feedstock_rerender,
)
from toolkit.api.installation import headers, install
from toolkit.core.errors import InputError, NetworkError, ToolError, ToolkitError

__all__ = [
    "InputError", "NetworkError", "ToolError", "ToolkitError", "build", "channel_list",
    "channel_unyank", "channel_yank", "doctor", "feedstock_bump", "feedstock_init",
    "feedstock_lint", "feedstock_rerender", "generate", "headers", "install", "make_wheels",
    "publish", "variants", "verify",
]  # fmt: skip
