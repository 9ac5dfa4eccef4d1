"""Check for an environment in which `toolkit install` was killed during its transaction."""

from collections.abc import Iterator

from toolkit.conda.prefix_layout import JOURNAL_PATH, TRANSACTION_CHANNEL_PATH
from toolkit.core.formatting import quote_shell_command
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.checks.registry import DOCTOR_CHECKS
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, Finding


@DOCTOR_CHECKS.register
def check_interrupted_install(analysis: Analysis) -> Iterator[Finding]:
    file_tree = analysis.file_tree
    if analysis.inventory.is_archive or not file_tree.resolve(
        file_tree.get_install_path(JOURNAL_PATH)
    ):
        return
    message = (
        "toolkit install was interrupted, or is still running: packages may have missing files"
        f" ({JOURNAL_PATH} exists)"
    )
    fix = quote_shell_command("toolkit", "install", "--prefix", file_tree.path.absolute())
    try:
        channel = (file_tree.path / TRANSACTION_CHANNEL_PATH).read_text("utf-8", "replace").strip()
        fix += " " + quote_shell_command("--channel", channel)
    except OSError:  # an older release wrote the journal
        fix += "  # with the channel of the interrupted command"
    yield Finding(codes.INSTALL_INTERRUPTED, ERROR, message, fix, JOURNAL_PATH)
