"""`toolkit feedstock`"""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING

from toolkit import api
from toolkit.cli import arguments
from toolkit.cli.formatters.output import CommandOutput
from toolkit.model.command_settings import (
    FeedstockBumpSettings,
    FeedstockInitSettings,
    NetworkSettings,
)
from toolkit.model.platforms import PLATFORMS

if TYPE_CHECKING:
    from toolkit.feedstock.result import UpdateResult

EXAMPLE = "toolkit feedstock init onednn-feedstock --maintainer octocat"
_SUBCOMMANDS = {
    "init": "create a feedstock, or replace the recipe of an existing one, and commit",
    "rerender": "regenerate the CI files with conda-smithy",
    "lint": "run conda-smithy's checks and the toolkit's on a feedstock or any recipe",
    "bump": "update to another release: version, hash, build number, rerender and lint",
}
_UPDATE_FUNCTIONS: dict[str, Callable[..., "UpdateResult"]] = {
    "init": api.feedstock_init,
    "rerender": api.feedstock_rerender,
    "bump": api.feedstock_bump,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    init, rerender, lint, bump = arguments.add_subcommands(parser, _SUBCOMMANDS).values()
    for subparser in init, rerender, lint, bump:
        subparser.add_argument("folder", metavar="DIR")
        subparser.add_argument(
            "--pinning",
            metavar="FILE|latest",
            help="conda-forge's global pinning; default: the copy installed with conda-smithy",
        )
    arguments.add_setting_flags(
        init,
        FeedstockInitSettings,
        format="rattler or conda; default: the feedstock's, else rattler",
        platform=f"default: {', '.join(PLATFORMS)}",
        profile="conda-forge or full; default: the existing recipe's, else conda-forge",
        threading="only these threading models; default: those of the profile",
        channel="create a private feedstock for this channel",
        to="the upload target of that channel, as for toolkit publish",
    )
    arguments.add_setting_flags(
        bump,
        FeedstockBumpSettings,
        onednn="a version, or latest",
        source="the release's archive to hash, as a file or a URL",
    )
    for subparser in rerender, lint:
        arguments.add_setting_flags(subparser, NetworkSettings)
    for subparser in init, bump:
        arguments.add_boolean_flag(subparser, "--allow-older", help="allow a downgrade of oneDNN")
        arguments.add_boolean_flag(subparser, "--no-lint", help="continue despite lint errors")
    for subparser in rerender, bump:
        arguments.add_boolean_flag(subparser, "--commit", help="commit; nothing is pushed")
    for subparser in init, rerender, bump:
        arguments.add_boolean_flag(subparser, "--dry-run", help="show the changes, and stop")
    arguments.add_boolean_flag(lint, "--github", help="add conda-forge's checks that call GitHub")


def run_command(args: argparse.Namespace) -> CommandOutput:
    from toolkit.cli.formatters.feedstocks import format_lint_result, format_update_result

    kwargs = arguments.to_api_kwargs(args)
    if args.action == "lint":
        lint_result = api.feedstock_lint(**kwargs)
        return CommandOutput(lint_result, format_lint_result(lint_result))
    result = _UPDATE_FUNCTIONS[args.action](**kwargs)
    return CommandOutput(result, format_update_result(result))
