"""`toolkit variants`"""

import argparse

from toolkit import api
from toolkit.cli import arguments
from toolkit.cli.formatters.output import CommandOutput
from toolkit.cli.formatters.variants import format_variant_list
from toolkit.model.command_settings import VariantListSettings

EXAMPLE = "toolkit variants --platform osx-arm64"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_setting_flags(parser, VariantListSettings)


def run_command(args: argparse.Namespace) -> CommandOutput:
    result = api.variants(**arguments.to_api_kwargs(args))
    return CommandOutput(result, format_variant_list(result))
