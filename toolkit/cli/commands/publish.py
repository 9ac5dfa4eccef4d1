"""`toolkit publish`"""

import argparse
import sys

from toolkit import api
from toolkit.cli import arguments
from toolkit.cli.formatters.channels import format_publish_result
from toolkit.cli.formatters.output import CommandOutput
from toolkit.model.command_settings import PublishSettings

EXAMPLE = "toolkit publish channel wheels --to s3://packages/onednn --dry-run"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="CHANNEL_DIR|FILE|URL",
        help="conda packages and wheels, directories of them, or the URL of a channel to promote",
    )
    arguments.add_setting_flags(
        parser,
        PublishSettings,
        channel="for anaconda and cloudsmith: the URL that users install from",
    )
    arguments.add_boolean_flag(parser, "--dry-run", help="verify, show the plan, and stop")
    arguments.add_no_consumers_flag(parser)
    arguments.add_ignore_flag(parser)


def run_command(args: argparse.Namespace) -> CommandOutput:
    result = api.publish(**arguments.to_api_kwargs(args))
    # On a terminal, the progress output has already listed the uploaded files.
    is_terminal = sys.stdout.isatty() and sys.stderr.isatty()
    return CommandOutput(result, format_publish_result(result, list_uploads=not is_terminal))
