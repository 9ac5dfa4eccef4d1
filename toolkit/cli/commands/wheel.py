"""`toolkit wheel`"""

import argparse

from toolkit import api
from toolkit.api.building import DEFAULT_WHEEL_DIRECTORY
from toolkit.cli import arguments
from toolkit.cli.formatters.building import format_wheel_result
from toolkit.cli.formatters.output import CommandOutput
from toolkit.model.command_settings import WheelSettings

EXAMPLE = "toolkit wheel output -o wheels"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="CHANNEL_DIR|PACKAGE",
        help="the directory that `toolkit build` wrote, or packages in it",
    )
    arguments.add_setting_flags(parser, WheelSettings)
    arguments.add_no_consumers_flag(parser)
    arguments.add_output_flag(parser, DEFAULT_WHEEL_DIRECTORY)


def run_command(args: argparse.Namespace) -> CommandOutput:
    result = api.make_wheels(**arguments.to_api_kwargs(args))
    return CommandOutput(result, format_wheel_result(result, ran_consumers=not args.no_consumers))
