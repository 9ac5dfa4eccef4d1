"""Check for OpenMP runtimes, BLAS and oneDNN libraries that are bundled but never loaded."""

from collections.abc import Iterator

from toolkit.artifacts import SingleBinary
from toolkit.core.formatting import format_truncated_list
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.checks.registry import DOCTOR_CHECKS
from toolkit.diagnose.remediation.steps import BACKUP_SUFFIX
from toolkit.findings import codes
from toolkit.findings.finding import NOTE, Finding


@DOCTOR_CHECKS.register
def check_unused_libraries(analysis: Analysis) -> Iterator[Finding]:
    libraries = analysis.libraries
    paths = [
        component.path
        for component in (*analysis.runtimes.components, *libraries.blas, *libraries.onednn)
        if component.path and not component.loaded and not component.path.endswith(BACKUP_SUFFIX)
    ]
    if paths and not isinstance(analysis.file_tree, SingleBinary):
        names = format_truncated_list(paths)
        message = f"bundled, but nothing in the input appears to load it: {names}"
        fix = "none needed; to confirm, run toolkit doctor --import MODULE where it is installed"
        yield Finding(codes.UNUSED_LIBRARY, NOTE, message, fix, paths[0])
