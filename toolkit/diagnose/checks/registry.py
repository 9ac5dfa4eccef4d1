"""The registry that finds checks and runs them in a fixed order."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.findings.finding import Finding

AnalysisT = TypeVar("AnalysisT")
Check = Callable[[AnalysisT], Iterable[Finding]]


class CheckRegistry(Generic[AnalysisT]):
    """The checks that the modules of `package` register. Subpackages are not searched.

    Checks run in `module_order`, and within a module in definition order. Modules that
    `module_order` omits run last, sorted by name.
    """

    def __init__(self, package: str, module_order: Sequence[str]) -> None:
        self._package = package
        self._module_order = [f"{package}.{name}" for name in module_order]
        self._checks: list[Check[AnalysisT]] = []

    def register(self, check: Check[AnalysisT]) -> Check[AnalysisT]:
        """Add `check`, which must not modify the analysis. Use this method as a decorator."""
        self._checks.append(check)
        return check

    def run(self, analysis: AnalysisT) -> list[Finding]:
        """Return the findings of all checks on `analysis`."""
        self.import_modules()
        checks = sorted(self._checks, key=self._get_sort_key)
        return [finding for check in checks for finding in check(analysis)]

    def import_modules(self) -> None:
        """Import each module of the package, which registers its checks."""
        for module in pkgutil.iter_modules(importlib.import_module(self._package).__path__):
            if not module.ispkg:
                importlib.import_module(f"{self._package}.{module.name}")

    def _get_sort_key(self, check: Check[AnalysisT]) -> tuple[int, str]:
        if check.__module__ in self._module_order:
            return self._module_order.index(check.__module__), ""
        return len(self._module_order), check.__module__


# A report lists findings of equal severity in this order.
DOCTOR_CHECKS = CheckRegistry[Analysis](
    "toolkit.diagnose.checks",
    module_order=(
        "transaction",
        "openmp",
        "runtime_pins",
        "rejected_files",
        "missing_libraries",
        "load_calls",
        "missing_symbols",
        "mkl",
        "headers",
        "platform_tags",
        "glibc",
        "file_conflicts",
        "unused_libraries",
        "skipped_files",
    ),
)


def skip_if_truncated(check: Check[Analysis]) -> Check[Analysis]:
    """Decorate a check that reports absent files, which the unread part of an archive may have."""

    @functools.wraps(check)
    def run_check(analysis: Analysis) -> Iterable[Finding]:
        return check(analysis) if analysis.inventory.is_complete else ()

    return run_check
