"""Publishing to a public target requires --public, and never includes Intel's OpenMP runtime."""

from collections.abc import Sequence

from toolkit.channel.publish.plan import PublishStep, Target
from toolkit.core.errors import InputError
from toolkit.core.formatting import format_truncated_list
from toolkit.findings.report import Report
from toolkit.model.runtimes import IOMP5


def validate_visibility(
    target: Target, steps: Sequence[PublishStep], reports: Sequence[Report], *, allow_public: bool
) -> None:
    """Raise `InputError` if `steps` would make a file public that must not be.

    `reports` reveal the files that bundle the runtime under another name, as repaired wheels do.
    """
    new_files = [step.file for step in steps if step.action.is_write]
    if not new_files:
        return
    public_reason = target.get_public_reason()
    if not (public_reason or allow_public):
        return
    restricted_names = [file.path.name for file in new_files if file.name == IOMP5.package]
    restricted_names += [
        report.path.name
        for report in reports
        if any(runtime.path and runtime.family == IOMP5.family for runtime in report.openmp)
    ]
    if restricted_names:
        raise InputError(
            f"{public_reason or '--public declares that the target is public'}, and "
            f"{format_truncated_list(restricted_names)} contains Intel's OpenMP runtime, whose "
            "license does not allow that, with or without --public. Publish it to a private "
            "target, or pass only the other variants' files. Nothing was published."
        )
    if not allow_public:
        raise InputError(f"{public_reason}. Pass --public to allow that. Nothing was published.")
