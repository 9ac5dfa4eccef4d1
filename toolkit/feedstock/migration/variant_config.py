"""Preserve the keys that a maintainer added to `conda_build_config.yaml`, such as `docker_image`.

The file is processed as text, because its comments contain selectors.
"""

import re
from collections.abc import Sequence

from packaging.version import Version

from toolkit.feedstock.parsing.outputs import RenderedOutput
from toolkit.model.build_spec import BuildPlan
from toolkit.model.platforms import LINUX_64, MIN_GLIBC
from toolkit.recipe.profiles.conda_forge import GLIBC_KEY

_MATRIX_KEY_PATTERN = re.compile(r"zip_keys|(dnnl|onednn)_.*")
_NON_LINUX_ITEM_PATTERN = re.compile(r" *- .*# *\[(osx|win)\b(?!.* or )")


def split_blocks(text: str) -> dict[str, str]:
    """Return the lines of each top-level key, including the comments above it."""
    lines_by_key: dict[str, list[str]] = {}
    block_lines: list[str] = []
    comments: list[str] = []
    for line in filter(str.strip, text.splitlines()):
        if line.startswith("#"):
            comments.append(line)
            continue
        if key_match := re.match(r"(\w[\w-]*) *:", line):
            block_lines = lines_by_key[key_match[1]] = []
        block_lines += [*comments, line]
        comments = []
    return {key: "\n".join(lines) + "\n" for key, lines in lines_by_key.items()}


def find_custom_blocks(text: str) -> dict[str, str]:
    """Return the blocks whose keys are not part of the build matrix."""
    blocks = split_blocks(text)
    zipped_keys = set(re.findall(r"\w+", blocks.get("zip_keys", "")))
    return {
        key: block
        for key, block in blocks.items()
        if key not in zipped_keys and not _MATRIX_KEY_PATTERN.fullmatch(key)
    }


def merge_custom_blocks(generated_text: str, old_text: str, *, preserve_glibc: bool) -> str:
    """Return `generated_text`, followed by the custom blocks of `old_text`, verbatim."""
    generated_blocks, custom_blocks = split_blocks(generated_text), find_custom_blocks(old_text)
    glibc_lines = generated_blocks.pop(GLIBC_KEY, f"{GLIBC_KEY}:\n").splitlines()
    if not (preserve_glibc and GLIBC_KEY in custom_blocks):
        # On macOS, the same key sets the minimum system version, which must be preserved.
        for line in custom_blocks.pop(GLIBC_KEY, "").splitlines():
            if _NON_LINUX_ITEM_PATTERN.match(line):
                glibc_lines.append(f"  {line.lstrip()}")
        if len(glibc_lines) > 1:
            custom_blocks[GLIBC_KEY] = "\n".join(glibc_lines) + "\n"
    return "\n".join([*generated_blocks.values(), *custom_blocks.values()])


def has_sufficient_glibc(old_outputs: Sequence[RenderedOutput], plan: BuildPlan) -> bool:
    """Return whether the old recipe's glibc on linux-64 is new enough for all of `plan`."""
    values = {
        output.variant.get(GLIBC_KEY, "") for output in old_outputs if output.platform == LINUX_64
    }
    versions = [Version(value) for value in values if re.fullmatch(r"\d+\.\d+", value)]
    return min(versions, default=Version(MIN_GLIBC)) >= Version(plan.get_glibc_baseline(LINUX_64))
