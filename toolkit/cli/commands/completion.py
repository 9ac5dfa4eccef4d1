"""`toolkit completion`"""

import argparse
from dataclasses import dataclass

import shtab

from toolkit.cli.formatters.output import CommandOutput
from toolkit.cli.parser import COMMANDS, create_parser
from toolkit.core.results import Result

EXAMPLE = 'eval "$(toolkit completion bash)"'


@dataclass(frozen=True)
class CompletionResult(Result):
    shell: str
    script: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", type=str.lower, choices=shtab.SUPPORTED_SHELLS)


def run_command(args: argparse.Namespace) -> CommandOutput:
    parser, _ = create_parser(COMMANDS)
    script = shtab.complete(parser, args.shell)
    return CommandOutput(CompletionResult(args.shell, script), script)
