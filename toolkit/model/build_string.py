"""The build strings of the toolkit's conda packages: `PREFIX_hHASH[_prebuilt]_NUMBER`.

The prefix is a variant name in a oneDNN package (`gomp_noblas_h13f5cb1_0`), a runtime name in
`mklml` (`gomp_h4b468b1_0`), and empty in a package that has no variants (`h9087c05_0`).
"""

import re
from dataclasses import dataclass
from typing import Self

_PREBUILT_MARKER = "_prebuilt"


@dataclass(frozen=True)
class BuildString:
    """Any conda build string. For a third-party one, the properties are a best effort."""

    text: str

    @classmethod
    def from_parts(
        cls, prefix: str, hash_text: str = "0", number: int | str = 0, *, prebuilt: bool = False
    ) -> Self:
        """Format a build string. Each part may be a recipe's template expression."""
        start = f"{prefix}_" if prefix else ""
        return cls(f"{start}h{hash_text}{_PREBUILT_MARKER if prebuilt else ''}_{number}")

    def __str__(self) -> str:
        return self.text

    @property
    def prefix(self) -> str:
        """The text before the hash, or all of it if there is no hash."""
        return re.sub(rf"(^|_)h[0-9a-f]*({_PREBUILT_MARKER})?(_\d+)?$", "", self.text)

    @property
    def runtime_name(self) -> str:
        """The first token, such as `gomp`."""
        return self.text.partition("_")[0]

    @property
    def variant_name(self) -> str:
        """The first two tokens, such as `gomp_noblas`."""
        return "_".join(self.text.split("_")[:2])

    @property
    def is_prebuilt(self) -> bool:
        return _PREBUILT_MARKER in self.text

    @property
    def number(self) -> int:
        """The value of --build-number, or 0 if the string does not end with a number.

        It differs from `build_number` in a channel's index, which also ranks the variants.
        """
        match = re.search(r"(?:^|_)([0-9]{1,9})$", self.text)
        return int(match[1]) if match else 0

    def has_prefix(self, prefix: str) -> bool:
        """Return whether `format_build_pattern(prefix)` matches this build string."""
        return self.text.startswith(f"{prefix}_")


def format_build_pattern(prefix: str) -> str:
    """Return the glob for every build of a variant or runtime name, such as `gomp_noblas_*`."""
    return f"{prefix}_*"
