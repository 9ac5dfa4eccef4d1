"""Advice for a process that forks, which depends on its threading runtimes."""

from toolkit.binary.metadata import Format
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.openmp import can_replace
from toolkit.model.runtimes import RUNTIMES, RUNTIMES_BY_FAMILY

_SPAWN_ADVICE = 'start workers with "spawn"'


def get_fork_advice(analysis: Analysis) -> str | None:
    """Return what a process must do before fork(), or None if its runtimes are fork-safe."""
    if analysis.inventory.format is Format.PE:
        return None  # Windows has no fork()
    preloaded = analysis.runtimes.preloaded_runtime
    active_families = {
        preloaded.openmp.name
        if preloaded and preloaded.openmp and can_replace(preloaded, copy)
        else copy.family
        for copy, uses in analysis.runtimes.uses.items()
        if uses
    }
    for family in sorted(active_families):
        runtime = RUNTIMES_BY_FAMILY[family]
        if not runtime.is_fork_safe:
            return (
                f"a forked child hangs on {runtime.title} runtime once its parent has used it. Call"
                f" omp_pause_resource_all(omp_pause_soft) before fork(), or {_SPAWN_ADVICE}"
            )
    threading_models = {onednn.runtime for onednn in analysis.libraries.onednn if onednn.loaded}
    for runtime in RUNTIMES:
        if not (runtime.family or runtime.is_fork_safe) and runtime.threading in threading_models:
            return f"oneDNN on {runtime.name} is not safe in a forked child: {_SPAWN_ADVICE}"
    return None
