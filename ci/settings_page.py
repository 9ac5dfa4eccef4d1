"""Print docs/settings.md, generated from the table of settings and the commands' parsers.

python ci/settings_page.py > docs/settings.md
"""

import argparse
from collections import defaultdict

from toolkit.cli.parser import COMMANDS, create_parser
from toolkit.model.settings import SETTINGS, format_flag

INTRODUCTION = """\
# Settings

Each setting is a flag such as `--build-number`, a key of [`toolkit.toml`](configuration.md) such as
`build-number`, and a keyword of the [Python API](api.md) such as `build_number`. A command's
`--help` says where its default differs. `ci/settings_page.py` generates this page.

| key | type | meaning | commands |
| --- | --- | --- | --- |"""
TYPE_DESCRIPTIONS = {bool: "`true` or `false`", tuple: "a string or a list", int: "an integer"}


def iter_flags(parser, command=""):
    """Yield each flag of `parser`, with the command or subcommand that accepts it."""
    for action in parser._actions:
        yield from ((flag, command) for flag in action.option_strings)
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                yield from iter_flags(subparser, f"{command} {name}".strip())


def render_page():
    commands_by_flag = defaultdict(list)
    for flag, command in iter_flags(create_parser(COMMANDS)[0]):
        commands_by_flag[flag].append(f"`{command}`")
    lines = [INTRODUCTION]
    for key, setting in SETTINGS.items():
        flag = format_flag(key)
        value_type = TYPE_DESCRIPTIONS.get(type(setting.default), "a string")
        cells = f"`{flag[2:]}`", value_type, setting.help_text, ", ".join(commands_by_flag[flag])
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(render_page())
