"""The argument parser. It imports only the module of the requested command."""

import argparse
import importlib
from collections.abc import Collection

import toolkit
from toolkit.core.errors import InputError, format_suggestion

TYPE_CHECKING = False  # importing typing would be a fifth of the start-up time
if TYPE_CHECKING:
    from typing import NoReturn

COMMANDS = {
    "variants": "list the variants, their pins and the packages they are compatible with",
    "gen-recipe": "write conda-build and rattler-build recipes",
    "build": "build and test conda packages, and add them to an indexed channel",
    "verify": "check a package, wheel or channel directory before release",
    "doctor": "report the OpenMP, BLAS and oneDNN in an environment, package or library",
    "headers": "fetch oneDNN's headers for a package that bundles oneDNN without them",
    "wheel": "convert built conda packages to wheels with extras",
    "publish": "verify, upload and index packages and wheels",
    "channel": "manage a channel's builds: list, yank, unyank",
    "install": "install from a private channel, then run a smoke test",
    "feedstock": "maintain a conda-forge feedstock: init, rerender, lint, bump",
    "completion": "print a shell completion script",
}


class _ArgumentParser(argparse.ArgumentParser):
    """Raises usage errors as `InputError`, so that they are redacted and honor --json."""

    def error(self, message: str) -> "NoReturn":
        raise InputError(f"{message}. See '{self.prog} --help'.")


def create_parser(loaded_commands: Collection[str]) -> tuple[argparse.ArgumentParser, list[str]]:
    """Return the parser and the flags of `loaded_commands`. Other commands get no arguments."""
    formatter_class = argparse.RawDescriptionHelpFormatter
    parser = _ArgumentParser(
        prog="toolkit",
        description=toolkit.__doc__,
        epilog="example:\n  toolkit gen-recipe --omp=gnu",
        formatter_class=formatter_class,
    )
    version_text = f"onednn-toolkit {toolkit.__version__}"
    parser.add_argument("--version", action="version", version=version_text)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    flags: list[str] = []
    for name, summary in COMMANDS.items():
        command_parser = subparsers.add_parser(
            name,
            help=summary,
            description=summary,
            formatter_class=formatter_class,
            allow_abbrev=False,
        )
        if name in loaded_commands:
            from toolkit.cli.arguments import add_common_flags

            module = importlib.import_module(f"toolkit.cli.commands.{name.replace('-', '_')}")
            command_parser.epilog = f"example:\n  {module.EXAMPLE}"
            command_parser.set_defaults(run_command=module.run_command)
            add_common_flags(command_parser)
            module.add_arguments(command_parser)
            flags += command_parser._option_string_actions
    return parser, flags


def parse_args(argv: list[str]) -> argparse.Namespace:
    """Parse `argv`, in which the common flags may precede the command."""
    index = 0
    while index < len(argv) and argv[index].startswith("-"):
        index += 2 if argv[index] == "--config" else 1
    if index < len(argv):
        command = argv[index].lower()
        if command not in COMMANDS:
            suggestion = format_suggestion(command, COMMANDS)
            raise InputError(f"unknown command {argv[index]!r}. {suggestion}")
        argv = [command, *argv[:index], *argv[index + 1 :]]
    parser, flags = create_parser(argv[:1])
    args, unknown_args = parser.parse_known_args(argv)
    if unknown_args:
        from toolkit.core.redaction import redact_secrets

        name = redact_secrets(unknown_args[0], argv).partition("=")[0]
        hint = format_suggestion(name.lower(), flags) if name.startswith("-") else "See --help."
        raise InputError(f"{argv[0]} does not take {name!r}. {hint}")
    return args
