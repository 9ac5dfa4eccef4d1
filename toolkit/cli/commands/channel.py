"""`toolkit channel`"""

import argparse

from toolkit import api
from toolkit.cli import arguments
from toolkit.cli.formatters.channels import format_channel_listing, format_yank_result
from toolkit.cli.formatters.output import CommandOutput

EXAMPLE = "toolkit channel yank s3://packages/onednn 'onednn=3.7.2=gomp_noblas_*_1'"
_SUBCOMMANDS = {
    "list": "list the builds and wheels, and mark the yanked ones",
    "yank": "yank the builds that match a conda match spec; their files are not deleted",
    "unyank": "restore yanked builds",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parsers = arguments.add_subcommands(parser, _SUBCOMMANDS)
    parsers["list"].add_argument(
        "target", metavar="TARGET", help="a directory, or an http, https or s3 URL"
    )
    for subparser in parsers["yank"], parsers["unyank"]:
        subparser.add_argument("target", metavar="TARGET", help="a directory, or s3://BUCKET/PATH")
        subparser.add_argument("spec", metavar="SPEC", help="a match spec, such as onednn=3.7.2")
        arguments.add_boolean_flag(subparser, "--dry-run", help="show the changes, and stop")


def run_command(args: argparse.Namespace) -> CommandOutput:
    kwargs = arguments.to_api_kwargs(args)
    if args.action == "list":
        listing = api.channel_list(**kwargs)
        # Formatting a large channel is slow, and --json does not use the text.
        return CommandOutput(listing, "" if args.json else format_channel_listing(listing))
    result = (api.channel_yank if args.action == "yank" else api.channel_unyank)(**kwargs)
    return CommandOutput(result, format_yank_result(result))
