"""`toolkit verify`"""

import argparse
import os

from toolkit import api
from toolkit.cli import arguments
from toolkit.cli.formatters.output import CommandOutput
from toolkit.core import progress
from toolkit.model.command_settings import VerifySettings

EXAMPLE = "toolkit verify channel/ --against last-release/ --junit verify.xml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="ARTIFACT",
        help="a .conda, .tar.bz2 or wheel, or a directory or channel of them",
    )
    parser.add_argument(
        "--against",
        metavar="OLDER",
        help="an older artifact, or a directory of them, to check for regressions against",
    )
    parser.add_argument("--junit", metavar="FILE", help="also write JUnit XML")
    arguments.add_setting_flags(parser, VerifySettings)
    arguments.add_no_consumers_flag(parser)
    arguments.add_ignore_flag(parser)
    arguments.add_boolean_flag(
        parser, "-v", "--verbose", help="show the evidence and every finding"
    )


def run_command(args: argparse.Namespace) -> CommandOutput:
    from toolkit.cli.formatters.reports import format_reports
    from toolkit.findings.ci_formats import iter_github_annotations

    reports = api.verify(**arguments.to_api_kwargs(args)).reports
    if os.environ.get("GITHUB_ACTIONS") == "true":
        for annotation in iter_github_annotations(reports):
            progress.log_info(annotation)  # the runner also reads stderr, and stdout may be JSON
    return format_reports(reports, verbose=args.verbose)
