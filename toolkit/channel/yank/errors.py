"""The errors for a change that would make a file available while its dependency is yanked."""

from collections.abc import Iterable

from toolkit.core.errors import ToolkitError
from toolkit.core.formatting import format_truncated_list

_MAX_CAUSE_COUNT = 20


class YankRejectedError(ToolkitError):
    """Each of `causes` describes a dependency that the yank or unyank would break."""

    def __init__(self, causes: Iterable[object], *, is_yank: bool) -> None:
        cause_list = format_truncated_list(causes, _MAX_CAUSE_COUNT)
        if is_yank:
            message = (
                f"cannot yank: {cause_list}. Yank the dependents first, or publish another build "
                "that satisfies them."
            )
        else:
            message = f"cannot unyank: {cause_list}, which is yanked. Unyank that first."
        super().__init__(f"{message} Nothing was changed.")


class YankedDependencyError(ToolkitError):
    """Each of `causes` describes a file to publish that depends on a yanked one."""

    def __init__(self, causes: Iterable[object], outcome: str = "Nothing was published.") -> None:
        super().__init__(
            f"{format_truncated_list(causes)}, which the target has yanked. Build against another "
            f"build, or run toolkit channel unyank. {outcome}"
        )
