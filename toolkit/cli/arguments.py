"""Arguments that several commands share."""

import argparse
from collections.abc import Mapping
from typing import Any

from toolkit.model.command_settings import CommandSettings
from toolkit.model.settings import SETTINGS, VARIANT_KEYS, format_flag

# Attributes of the parsed arguments that the API functions do not take.
_CLI_ONLY_ATTRIBUTES = ("run_command", "json", "verbose", "action")


def add_common_flags(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    return [
        parser.add_argument("--json", action="store_true", help="print the result as JSON"),
        parser.add_argument(
            "--config", metavar="FILE", help="settings file (default: ./toolkit.toml)"
        ),
    ]


def add_subcommands(
    parser: argparse.ArgumentParser, summaries: Mapping[str, str]
) -> dict[str, argparse.ArgumentParser]:
    """Add a subcommand with the common flags for each entry of `summaries`. Return the parsers."""
    subparsers = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    parsers = {}
    for name, summary in summaries.items():
        parsers[name] = subparsers.add_parser(
            name, help=summary, description=summary, allow_abbrev=False
        )
        for flag in add_common_flags(parsers[name]):
            flag.default = argparse.SUPPRESS  # a default would override --json before the action
    return parsers


def add_setting_flags(
    parser: argparse.ArgumentParser, settings_class: type[CommandSettings], **help_overrides: str
) -> None:
    """Add the flags of `settings_class`. They default to None, so that toolkit.toml applies."""
    variant_group = parser.add_argument_group(
        "variant (case-insensitive; a comma-separated list selects several)"
    )
    for key in settings_class.get_flag_keys():
        setting, flag = SETTINGS[key], format_flag(key)
        container = variant_group if key in VARIANT_KEYS else parser
        help_text = help_overrides.get(key, setting.help_text)
        if isinstance(setting.default, bool):
            container.add_argument(flag, action="store_const", const=True, help=help_text)
        else:
            action = "append" if isinstance(setting.default, tuple) else "store"
            container.add_argument(flag, action=action, metavar=setting.metavar, help=help_text)


def add_boolean_flag(parser: argparse.ArgumentParser, *flags: str, help: str) -> None:
    parser.add_argument(*flags, action="store_true", help=help)


def add_no_consumers_flag(parser: argparse.ArgumentParser) -> None:
    add_boolean_flag(
        parser, "--no-consumers", help="static checks only: install, compile and run nothing"
    )


def add_ignore_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ignore",
        action="append",
        metavar="CODE",
        help="accept a check that could not run, such as not-read or not-compared; may be repeated",
    )


def add_output_flag(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "-o", "--output", default=default, metavar="DIR", help=f"default: {default}"
    )


def to_api_kwargs(args: argparse.Namespace) -> dict[str, Any]:
    return {key: value for key, value in vars(args).items() if key not in _CLI_ONLY_ATTRIBUTES}
