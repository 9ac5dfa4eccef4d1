"""`toolkit install`"""

import argparse

from toolkit import api
from toolkit.api.installation import EXPORT_FORMATS
from toolkit.cli import arguments
from toolkit.cli.formatters.installation import format_install_result
from toolkit.cli.formatters.output import CommandOutput
from toolkit.model.command_settings import InstallSettings

EXAMPLE = "toolkit install --channel https://example.com/onednn --prefix env numpy"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("specs", nargs="*", metavar="SPEC", help="other conda packages to install")
    parser.add_argument("--prefix", "-p", metavar="DIR", help="a new or existing environment")
    parser.add_argument(
        "--print",
        type=str.lower,
        choices=EXPORT_FORMATS,
        help="print the request for another tool, and install nothing",
    )
    arguments.add_boolean_flag(parser, "--dry-run", help="solve, show the changes, and stop")
    arguments.add_boolean_flag(
        parser, "--no-proof", help="skip the smoke test: doctor and a oneDNN call"
    )
    arguments.add_setting_flags(
        parser,
        InstallSettings,
        omp="gnu, intel or llvm; default: gnu, unless that downgrades another package",
        onednn="3.7.2, 3.7 or latest; default: the version requested before, else the newest",
        platform="linux-64, linux-aarch64 or linux-ppc64le; default: the host's",
        wheel_name=f"for --print pip; default: {InstallSettings.wheel_name}",
    )


def run_command(args: argparse.Namespace) -> CommandOutput:
    result = api.install(**arguments.to_api_kwargs(args))
    return CommandOutput(result, format_install_result(result))
