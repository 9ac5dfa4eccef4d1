"""Run a builder with its output in a log file, and extract the cause of a failure from the log."""

import re
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from toolkit.builder.builders import get_compile_job_count
from toolkit.builder.progress_estimate import ProgressEstimator
from toolkit.core import process
from toolkit.core.context import Context
from toolkit.core.errors import InputError, NetworkError, ToolError, ToolkitError
from toolkit.core.progress import Task
from toolkit.core.redaction import redact_secrets

_COLOR_PATTERN = re.compile(r"\x1b\[[\d;]*m")
_TIMESTAMP_PATTERN = re.compile(r"^ *[\d.]+ +", re.M)
_TEST_FAILURE_PATTERN = re.compile(r"FAILED [\w, -]+: ")
_ERROR_PATTERN = re.compile(
    r"\berror\b[: ]|Error\b|ERROR|undefined reference|No space left|Killed|×|╰─▶|├─▶"  # noqa: RUF001
)
_NETWORK_ERROR_PATTERN = re.compile(
    r"error sending request|failed to (fetch|download)|Conda(HTTP|SSL)Error|NewConnectionError",
    re.IGNORECASE,
)
_MAX_EXCERPT_LINES = 15
_MAX_LINE_LENGTH = 400


def run_with_log(
    context: Context,
    task: Task,
    command: process.Command,
    env: Mapping[str, str],
    log_path: Path,
    *,
    is_emulated: bool,
) -> None:
    """Run `command`, and update `task` from its output.

    Each line of the log starts with the elapsed seconds, so the log is also a profile.
    """
    start_time = time.monotonic()
    estimator = ProgressEstimator(get_compile_job_count(), is_emulated)
    try:
        with (
            log_path.open("w", 1, "utf-8") as log_file,
            process.stream_command(context, command, env=env) as lines,
        ):
            for line in lines:
                elapsed_seconds = time.monotonic() - start_time
                log_file.write(
                    f"{elapsed_seconds:7.1f} {redact_secrets(_COLOR_PATTERN.sub('', line))}"
                )
                status = estimator.parse_line(line, elapsed_seconds)
                if status and status != task.status:
                    task.update(estimator.completed_work, estimator.total_work, status)
    except ToolError as error:
        raise create_build_error(task.name, str(error), log_path) from error


def create_build_error(recipe_name: str, summary: str, log_path: Path) -> ToolkitError:
    """Return an error that quotes the log's error lines. Its class depends on their cause."""
    log_text = _TIMESTAMP_PATTERN.sub("", log_path.read_text("utf-8"))
    lines = list(filter(None, log_text.splitlines()))
    error_class: type[ToolkitError] = ToolError
    if excerpt := _filter_lines(lines, _TEST_FAILURE_PATTERN):
        summary = "the post-build tests failed"
    else:
        # CMake prints the reason on the next line that is not a status line.
        joined_text = re.sub(r"(CMake Error.*:)\n(?:-- .*\n)*", r"\1 ", "\n".join(lines))
        error_lines = _filter_lines(joined_text.splitlines(), _ERROR_PATTERN)
        excerpt = error_lines or lines[-_MAX_EXCERPT_LINES:]
        if any("No space left" in line for line in excerpt):
            error_class, summary = InputError, "the disk is full"
        elif _filter_lines(excerpt, _NETWORK_ERROR_PATTERN):
            error_class = NetworkError
    details = "".join(f"\n  {line[:_MAX_LINE_LENGTH]}" for line in excerpt)
    return error_class(f"{recipe_name}: {summary}.{details}\nFull log: {log_path}")


def _filter_lines(lines: Iterable[str], pattern: re.Pattern[str]) -> list[str]:
    """Return the first distinct lines that match `pattern`."""
    return list(dict.fromkeys(filter(pattern.search, lines)))[:_MAX_EXCERPT_LINES]
