"""`toolkit doctor`"""

import argparse

from toolkit import api
from toolkit.cli import arguments
from toolkit.cli.formatters.output import CommandOutput
from toolkit.diagnose.defaults import DEFAULT_IMPORT_TIMEOUT
from toolkit.model.command_settings import DoctorSettings

EXAMPLE = "toolkit doctor .venv --import torch,sklearn"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="an environment, directory, package, archive or library; "
        "default: the active environment",
    )
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        metavar="MODULE,...",
        help="also import these, in order, in the environment's Python; this runs their code",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=DEFAULT_IMPORT_TIMEOUT,
        metavar="SECONDS",
        help=f"for --import; default: {DEFAULT_IMPORT_TIMEOUT}",
    )
    arguments.add_setting_flags(parser, DoctorSettings)
    arguments.add_boolean_flag(
        parser, "-v", "--verbose", help="show the evidence and the load chains"
    )


def run_command(args: argparse.Namespace) -> CommandOutput:
    from toolkit.cli.formatters.reports import format_reports

    reports = api.doctor(**arguments.to_api_kwargs(args)).reports
    return format_reports(reports, verbose=args.verbose)
