"""Print a command's result or error, with the credentials in `argv` redacted."""

import json
import os
import sys
from collections.abc import Sequence

from toolkit.cli.formatters.output import CommandOutput, wrap_to_terminal
from toolkit.core.redaction import redact_secrets


def print_output(output: CommandOutput, argv: Sequence[str], *, as_json: bool) -> None:
    if as_json:
        _write_stdout(json.dumps(_redact_json(output.result.to_json(), argv), indent=2))
    else:
        _write_stdout(redact_secrets(output.text, argv))


def print_error(message: str, exit_code: int, argv: Sequence[str]) -> None:
    """Print `message` to stderr, and with --json to stdout too."""
    message = redact_secrets(message, argv)
    # Only the first line is wrapped, because the others may quote a log.
    first_line, line_break, remainder = f"error: {message}".partition("\n")
    if sys.stderr.isatty():
        first_line = wrap_to_terminal(first_line)
    print(first_line + line_break + remainder, file=sys.stderr)
    if "--json" in argv:
        print(json.dumps({"error": message, "exit_code": exit_code}, indent=2))


def _redact_json(value: object, argv: Sequence[str]) -> object:
    """Redact each string before serialization, so that the output stays valid JSON."""
    if isinstance(value, dict):
        return {_redact_json(key, argv): _redact_json(item, argv) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redact_json(item, argv) for item in value]
    return redact_secrets(value, argv) if isinstance(value, str) else value


def _write_stdout(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError:
        # Python would otherwise flush the buffer again at exit, and print a second error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
