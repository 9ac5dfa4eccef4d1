"""`toolkit build`"""

import argparse

from toolkit import api
from toolkit.api.building import DEFAULT_CHANNEL_DIRECTORY
from toolkit.cli import arguments
from toolkit.cli.formatters.building import format_build_result
from toolkit.cli.formatters.output import CommandOutput
from toolkit.model.command_settings import BuildSettings

EXAMPLE = "toolkit build --omp=gnu,intel --source oneDNN-3.7.2.tar.gz -o output"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_setting_flags(
        parser,
        BuildSettings,
        platform="a comma-separated list; default: the host's. "
        "linux-64 can also cross-compile for linux-aarch64",
    )
    arguments.add_output_flag(parser, DEFAULT_CHANNEL_DIRECTORY)


def run_command(args: argparse.Namespace) -> CommandOutput:
    result = api.build(**arguments.to_api_kwargs(args))
    return CommandOutput(result, format_build_result(result))
