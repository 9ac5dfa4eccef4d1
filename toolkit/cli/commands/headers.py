"""`toolkit headers`"""

import argparse

from toolkit import api
from toolkit.cli import arguments
from toolkit.cli.formatters.output import CommandOutput
from toolkit.model.command_settings import HeadersSettings

EXAMPLE = "toolkit headers 1.3.0 -o site-packages/mxnet/include/mkldnn"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "version", metavar="VERSION", help="the bundled oneDNN's version, as doctor reports it"
    )
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="a new directory")
    arguments.add_setting_flags(
        parser, HeadersSettings, channel="a channel to search before conda-forge"
    )


def run_command(args: argparse.Namespace) -> CommandOutput:
    result = api.headers(**arguments.to_api_kwargs(args))
    text = f"Copied {result.files} headers from {result.package} into {result.output}."
    return CommandOutput(result, text)
