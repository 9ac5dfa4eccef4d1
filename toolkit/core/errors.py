"""One exception class for each exit code. A message states the cause and what to do next."""

from collections.abc import Iterable


class ToolkitError(Exception):
    """The base class of all expected errors. Raised directly, it means that a check failed."""

    exit_code = 1


class InputError(ToolkitError):
    """Invalid usage or input."""

    exit_code = 2

    @classmethod
    def from_os_error(cls, error: OSError) -> "InputError":
        """Convert a file system error, such as a full disk or a missing file."""
        path_prefix = f"{error.filename}: " if error.filename else ""
        return cls(f"{path_prefix}{error.strerror or error}")


class ToolError(ToolkitError):
    """An external executable failed."""

    exit_code = 3


class NetworkError(ToolkitError):
    """A request failed, or its credentials were rejected."""

    exit_code = 4


def format_suggestion(invalid_value: str, choices: Iterable[str]) -> str:
    """Return a sentence with the choice closest to `invalid_value`, or else with all choices."""
    import difflib

    unique_choices = list(dict.fromkeys(choices))
    if close_matches := difflib.get_close_matches(invalid_value, unique_choices, n=1):
        return f"Did you mean {close_matches[0]!r}?"
    return f"Choose from: {', '.join(unique_choices)}."
