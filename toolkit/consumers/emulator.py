"""Commands that run another platform's executables under QEMU."""

import sys
from pathlib import Path

from toolkit.conda import tools
from toolkit.core.context import Context
from toolkit.model.platforms import Platform
from toolkit.recipe.files.onednn.tests.emulation import NEWEST_CPU

_PYTHON_REQUIREMENT = "python 3.11.*"


def get_emulator_command(context: Context, platform: Platform) -> list[str | Path]:
    """Return the arguments that precede an executable's path.

    The emulated glibc is the newest one that the host's glibc allows.
    A further -cpu flag replaces the CPU model.
    """
    assert platform.emulator
    prefix = tools.ensure_environment(context, platform.emulator)
    sysroot = prefix / platform.triple / "sysroot"
    return [prefix / "bin" / platform.emulator, "-L", sysroot, "-cpu", NEWEST_CPU]


def get_python_command(context: Context, platform: Platform) -> list[str | Path]:
    """Return the command for a Python interpreter that can load the libraries of `platform`."""
    if not platform.is_emulated:
        return [sys.executable]
    prefix = tools.ensure_environment(context, _PYTHON_REQUIREMENT, platform=platform.name)
    return [*get_emulator_command(context, platform), prefix / "bin" / "python"]
