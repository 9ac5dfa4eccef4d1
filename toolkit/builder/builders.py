"""The command line and environment with which each builder runs on one recipe directory."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from toolkit.conda import environments, tools
from toolkit.conda.public_channel import CONDA_FORGE, CONDA_FORGE_URL, get_public_channel
from toolkit.core import process
from toolkit.core.cache import ensure_cache_entry, get_cache_directory
from toolkit.core.context import Context
from toolkit.network.mirror_proxy import LOOPBACK_HOST

_ZSTD_LEVEL = 1  # each package is repacked afterwards
# The caller's compiler, cache and mirror settings must not affect a package.
_EXCLUDED_VARIABLE_PATTERN = re.compile(
    r"(C|CXX|CPP|LD)FLAGS|CC|CXX|CPATH|(CMAKE|CCACHE|ONEDNN)_.*|TOOLKIT_MIRROR"
)


@dataclass(frozen=True)
class BuilderInvocation:
    recipe_directory: Path
    output_directory: Path  # the builder writes packages to `output_directory/<platform>/`
    channels: Sequence[str]
    env: Mapping[str, str]
    needs_home: bool = False  # whether the build script reads the user's configuration
    target_platform: str | None = None  # set only for a cross-build


@dataclass(frozen=True)
class Builder:
    name: str
    format: str
    create_args: Callable[[BuilderInvocation], list[str | Path]]

    def find_executable(self, context: Context, version: str | None = None) -> Path:
        """Return the builder's executable, installing exactly `version` if that is given."""
        default_executable = tools.ensure_executable(context, self.name)
        if not version:
            return default_executable
        version_output = process.run_command(context, [default_executable, "--version"]).stdout
        if version in version_output.split():
            return default_executable
        prefix = tools.ensure_environment(context, f"{self.name} =={version}")
        return tools.get_executable_path(prefix, self.name)

    def create_command(
        self, context: Context, executable: Path, invocation: BuilderInvocation
    ) -> tuple[list[str | Path], dict[str, str]]:
        """Return the command line and the complete process environment."""
        env = {
            name: value
            for name, value in tools.get_subprocess_env(context, executable).items()
            if not _EXCLUDED_VARIABLE_PATTERN.fullmatch(name)
        }
        env |= {
            "RATTLER_CACHE_DIR": str(environments.get_rattler_cache_directory()),
            "CONDA_PKGS_DIRS": str(get_cache_directory("conda-pkgs")),
            "CONDA_CHANNEL_PRIORITY": "strict",
            "CPU_COUNT": str(get_compile_job_count()),
            "PYTHONUNBUFFERED": "1",
            **invocation.env,
        }
        conda_forge_url = get_public_channel(context).get_builder_url()
        if conda_forge_url != CONDA_FORGE_URL:
            env |= _create_proxy_bypass_env(context, env)
        command = [executable, *self.create_args(invocation)]
        for channel in invocation.channels:
            command += ["--channel", conda_forge_url if channel == CONDA_FORGE else channel]
        return command, env


def _create_proxy_bypass_env(context: Context, env: Mapping[str, str]) -> dict[str, str]:
    """Exempt the mirror proxy, which listens on loopback, from the user's HTTP proxy.

    conda needs a condarc for that, because its `proxy_servers` setting overrides `no_proxy`.
    """
    condarc_path = (
        ensure_cache_entry(context, "builder-config", "conda", _write_condarc) / "condarc"
    )
    no_proxy = ",".join(filter(None, [env.get("no_proxy"), LOOPBACK_HOST]))
    return {"no_proxy": no_proxy, "NO_PROXY": no_proxy, "CONDARC": str(condarc_path)}


def _write_condarc(directory: Path) -> None:
    (directory / "condarc").write_text(f'proxy_servers: {{"http://{LOOPBACK_HOST}": ""}}\n')


def count_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):  # not available on macOS and Windows
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def get_compile_job_count() -> int:
    """Return `CPU_COUNT` if it is a positive integer, and otherwise the number of CPUs."""
    raw_value = os.environ.get("CPU_COUNT", "").strip()
    return int(raw_value) if raw_value.isdecimal() and int(raw_value) else count_cpus()


def _create_rattler_build_args(invocation: BuilderInvocation) -> list[str | Path]:
    target_platform = invocation.target_platform
    return [
        *("build", "--recipe", invocation.recipe_directory),
        *("--output-dir", invocation.output_directory, "--no-build-id"),
        *("--log-style=plain", "--color=never", "--wrap-log-lines=false"),
        f"--package-format=conda:{_ZSTD_LEVEL}",
        f"--env-isolation={'conda-build' if invocation.needs_home else 'strict'}",
        "--test=native-and-emulated",
        *([f"--target-platform={target_platform}"] if target_platform else []),
    ]


def _create_conda_build_args(invocation: BuilderInvocation) -> list[str | Path]:
    target_platform = invocation.target_platform
    return [
        *(invocation.recipe_directory, "--croot", invocation.output_directory),
        *("--no-build-id", "--override-channels"),
        *("--no-anaconda-upload", "--suppress-variables", "--package-format=2"),
        f"--zstd-compression-level={_ZSTD_LEVEL}",
        *([f"--variants={{target_platform: {target_platform}}}"] if target_platform else []),
    ]


BUILDERS = {
    builder.name: builder
    for builder in (
        Builder("rattler-build", "rattler", _create_rattler_build_args),
        Builder("conda-build", "conda", _create_conda_build_args),
    )
}
