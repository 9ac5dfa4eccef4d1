"""`toolkit gen-recipe`"""

import argparse

from toolkit import api
from toolkit.api.building import DEFAULT_RECIPE_DIRECTORY
from toolkit.cli import arguments
from toolkit.cli.formatters.building import format_generate_result, format_stale_recipes
from toolkit.cli.formatters.output import CommandOutput
from toolkit.model.command_settings import GenerateSettings

EXAMPLE = "toolkit gen-recipe --omp=gnu --blas=mklml -o recipes"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_setting_flags(parser, GenerateSettings)
    arguments.add_output_flag(parser, DEFAULT_RECIPE_DIRECTORY)
    arguments.add_boolean_flag(
        parser, "--check", help="write nothing; exit with 1 if the recipes are stale"
    )
    arguments.add_boolean_flag(parser, "--force", help="overwrite files edited by hand")


def run_command(args: argparse.Namespace) -> CommandOutput:
    result = api.generate(**arguments.to_api_kwargs(args))
    format_result = format_stale_recipes if args.check else format_generate_result
    return CommandOutput(result, format_result(result))
