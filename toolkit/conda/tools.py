"""External tools. Each comes from PATH if it is new enough, or else from a cached environment."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from toolkit.core import process, progress
from toolkit.core.cache import ensure_cache_entry, get_cache_directory
from toolkit.core.context import Context
from toolkit.core.filesystem import compute_short_hash
from toolkit.core.formatting import format_truncated_list
from toolkit.network.client_config import get_client_config


@dataclass(frozen=True)
class _Tool:
    min_version: str  # the oldest version that the toolkit has been tested with
    specs: tuple[str, ...]  # of the conda-forge environment that provides the tool


_RATTLER_BUILD_SPEC = "rattler-build >=0.63,<0.64"
_CONDA_TOOL_SPECS = (
    "python 3.11.*",
    "conda-build >=26.3",
    "conda-smithy >=3.57",
    "conda-forge-pinning",
    _RATTLER_BUILD_SPEC,
)
_TOOLS = {
    "rattler-build": _Tool("0.63", (_RATTLER_BUILD_SPEC,)),
    "conda-build": _Tool("26.3", _CONDA_TOOL_SPECS),
    "conda-smithy": _Tool("3.57", _CONDA_TOOL_SPECS),
    "git": _Tool("2.32", ("git >=2.32",)),
    "ccache": _Tool("4.14", ("ccache >=4.14,<5",)),
}
_EXECUTABLE_DIRECTORIES = ("bin", "Scripts", "Library/bin")  # the last two are for Windows


def ensure_environment(context: Context, *specs: str, platform: str | None = None) -> Path:
    """Return the prefix of a cached conda-forge environment, and create it on the first call."""

    def install_specs(prefix: Path) -> None:
        from toolkit.conda.environments import create_environment  # imports py-rattler

        package_names = format_truncated_list(spec.split()[0] for spec in specs)
        with progress.track_task(f"install {package_names}"):
            create_environment(context, prefix, specs, platform=platform)

    cache_key = compute_short_hash("\n".join([*specs, platform] if platform else specs))
    return ensure_cache_entry(context, "tools", cache_key, install_specs, allow_new_files=True)


def ensure_executable(context: Context, name: str) -> Path:
    """Return the path of rattler-build, conda-build, conda-smithy, git or ccache."""
    tool = _TOOLS[name]
    if host_executable := shutil.which(name):
        result = process.run_command(context, [host_executable, "--version"], check=False)
        version_match = re.search(r"\d+(\.\d+)+", result.stdout)
        if version_match and Version(version_match[0]) >= Version(tool.min_version):
            return Path(host_executable).absolute()
    return get_executable_path(ensure_environment(context, *tool.specs), name)


def get_executable_path(prefix: Path, name: str) -> Path:
    """Return the path of the executable `name` in the environment at `prefix`."""
    search_path = os.pathsep.join(str(prefix / directory) for directory in _EXECUTABLE_DIRECTORIES)
    return Path(shutil.which(name, path=search_path) or prefix / "bin" / name)


def ensure_pinning_file(context: Context) -> Path:
    """Return the path of conda-forge's global `conda_build_config.yaml`."""
    return ensure_environment(context, *_CONDA_TOOL_SPECS) / "conda_build_config.yaml"


def get_subprocess_env(context: Context, executable: Path) -> dict[str, str]:
    """Return `os.environ` with the network settings, and `executable`'s directory first in PATH."""
    env = os.environ | get_client_config(context).to_environment()
    env["PATH"] = f"{executable.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    if executable.is_relative_to(get_cache_directory("tools")):
        # Containers often set this. Cached tools have no bytecode, so every start would be slow.
        env.pop("PYTHONDONTWRITEBYTECODE", None)
    return env
