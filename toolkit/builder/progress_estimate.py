"""Estimate a build's progress and remaining time from its output."""

import json
import re
from dataclasses import dataclass, field

from toolkit.core.formatting import format_duration

# The fast build prints an estimated duration for each step (a translation unit or a benchdnn
# driver), and later the actual duration of each.
_ESTIMATES_PATTERN = re.compile(r"Estimated seconds: (\{.*\})")
_FINISHED_STEP_PATTERN = re.compile(r"(Compiled|Tested) (\S+) in ([\d.]+) s\b")
_NINJA_STEP_PATTERN = re.compile(r"\[(\d+)/(\d+)\] ")
_END_OF_COMPILATION_PREFIXES = (
    "These objects have been tested",
    "Writing test files",
    "TEST START",
)
# Both include the post-build tests.
_PACKAGING_SECONDS = 25
_EMULATED_PACKAGING_SECONDS = 55
_MIN_PROGRESS_FOR_ESTIMATE = 1 / 16


@dataclass
class ProgressEstimator:
    """Work is measured in the fast build's estimated seconds, or without those in ninja steps."""

    cpu_count: int
    is_emulated: bool = False
    pending_steps: dict[str, int] = field(default_factory=dict)
    completed_work: int = 0
    total_work: int = 0
    start_seconds: float = 0
    completed_cpu_seconds: float = 0
    has_step_estimates: bool = False

    def parse_line(self, line: str, elapsed_seconds: float) -> str | None:
        """Return the status to display after `line`, or None if the line reports no progress."""
        line, activity = line.strip(), "compiling"
        if match := _ESTIMATES_PATTERN.fullmatch(line):
            self.pending_steps, self.has_step_estimates = json.loads(match[1]), True
            self.completed_work, self.total_work = 0, sum(self.pending_steps.values())
            self.start_seconds = elapsed_seconds
        elif line.startswith(_END_OF_COMPILATION_PREFIXES):
            self.completed_work = self.total_work = max(self.total_work, 1)
        elif self.has_step_estimates and (match := _FINISHED_STEP_PATTERN.match(line)):
            self.completed_work += self.pending_steps.pop(match[2], 0)
            self.completed_cpu_seconds += float(match[3])
            activity = "running benchdnn" if match[1] == "Tested" else activity
        elif not self.has_step_estimates and (match := _NINJA_STEP_PATTERN.match(line)):
            self.completed_work, self.total_work = int(match[1]), int(match[2])
            self.completed_cpu_seconds = elapsed_seconds * self.cpu_count
        else:
            return None
        return self._format_status(activity, elapsed_seconds)

    def _format_status(self, activity: str, elapsed_seconds: float) -> str:
        if self.completed_work == self.total_work:
            return "packing and testing"
        if self.completed_work < self.total_work * _MIN_PROGRESS_FOR_ESTIMATE:
            return activity
        remaining_time = format_duration(self._estimate_remaining_seconds(elapsed_seconds))
        progress = self.completed_work / self.total_work
        return f"{activity}, {progress:.0%} done, about {remaining_time} left"

    def _estimate_remaining_seconds(self, elapsed_seconds: float) -> float:
        seconds_per_unit = self.completed_cpu_seconds / self.completed_work
        pending_cpu_seconds = (self.total_work - self.completed_work) * seconds_per_unit
        elapsed_cpu_seconds = (elapsed_seconds - self.start_seconds) * self.cpu_count
        running_cpu_seconds = elapsed_cpu_seconds - self.completed_cpu_seconds
        compile_seconds = (
            max(pending_cpu_seconds - running_cpu_seconds, pending_cpu_seconds / 2) / self.cpu_count
        )
        packaging_seconds = _EMULATED_PACKAGING_SECONDS if self.is_emulated else _PACKAGING_SECONDS
        slowdown = max(seconds_per_unit, 1) if self.has_step_estimates else 1
        return compile_seconds + packaging_seconds * slowdown
