"""Read the build scripts that a recipe refers to."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from toolkit.model.platforms import WINDOWS_PLATFORMS

_SCRIPT_NAME_PATTERN = re.compile(r"\w[\w./-]*\.(sh|bat|py)")


@dataclass(frozen=True)
class BuildScript:
    text: str
    missing_files: tuple[str, ...]  # named by the recipe, but not in its directory


def read_build_script(recipe_directory: Path, scripts: Iterable[str], platform: str) -> BuildScript:
    """Concatenate `scripts`.

    Each is inline commands, a file name with or without its extension, or "" for the default file.
    """
    is_windows = platform in WINDOWS_PLATFORMS
    extension = ".bat" if is_windows else ".sh"
    default_names = ["build.bat", "bld.bat"] if is_windows else ["build.sh"]
    paths_by_name = {
        path.relative_to(recipe_directory).as_posix(): path
        for path in recipe_directory.rglob("*")
        if path.is_file()
    }
    texts, missing_files = [], []
    for script in scripts:
        candidates = [script, script + extension] if script else default_names
        if name := next((name for name in candidates if name in paths_by_name), None):
            texts.append(paths_by_name[name].read_text("utf-8", "replace"))
        elif _SCRIPT_NAME_PATTERN.fullmatch(script):
            missing_files.append(script)
        else:
            texts.append(script)
    return BuildScript("\n".join(texts), tuple(missing_files))
