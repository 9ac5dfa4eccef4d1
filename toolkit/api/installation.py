"""The commands that install packages and headers from a channel."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from toolkit.api.arguments import StrList, StrPath, parse_path, parse_strings
from toolkit.api.invocation import load_settings, wrap_command
from toolkit.core.context import Context
from toolkit.core.errors import InputError, format_suggestion
from toolkit.core.location import Location, expand_variables
from toolkit.model.command_settings import HeadersSettings, InstallSettings

if TYPE_CHECKING:
    from toolkit.channel.storage.base import ChannelReader
    from toolkit.install.export import ExportResult
    from toolkit.install.headers import HeadersResult
    from toolkit.install.installer import InstallResult

EXPORT_FORMATS = ("environment.yml", "pixi.toml", "pip")


@wrap_command
def install(
    specs: str | Iterable[str] = (),
    *,
    prefix: StrPath | None = None,
    print: str | None = None,
    dry_run: bool = False,
    no_proof: bool = False,
    omp: StrList | None = None,
    blas: StrList | None = None,
    threading: StrList | None = None,
    platform: StrList | None = None,
    onednn: str | None = None,
    wheel_name: str | None = None,
    channel: StrPath | None = None,
    mirror: StrPath | None = None,
    offline: bool | None = None,
    config: StrPath | None = None,
) -> InstallResult | ExportResult:
    """Install a variant from `channel` into `prefix`, pin it, and run a smoke test.

    `specs` are the match specs of other conda packages to install. `no_proof` skips the smoke test.
    With `print`, install nothing, and export the request as environment.yml, pixi.toml or pip.
    """
    from toolkit.install.request import create_install_request
    from toolkit.install.solver import ChannelSolver

    settings, explicit_values = load_settings(InstallSettings, locals())
    target_prefix = None if prefix is None or print else parse_path("prefix", prefix).resolve()
    if not settings.channel:
        raise InputError(
            "the channel is missing. Pass --channel URL, or set `channel` in toolkit.toml."
        )
    if prefix is None and not print:
        raise InputError("the environment is missing. Pass --prefix DIR, or use --print.")
    if print and print not in EXPORT_FORMATS:
        suggestion = format_suggestion(str(print), EXPORT_FORMATS)
        raise InputError(f"--print: invalid value {print!r}. {suggestion}")
    request = create_install_request(settings, parse_strings("specs", specs), set(explicit_values))
    with Context(settings.mirror, offline=settings.offline, target_prefix=target_prefix) as context:
        reader = _open_permitted_channel(context, settings.channel)
        if target_prefix:
            solver = ChannelSolver(context, reader, request.platform)
            # This import runs while the solver parses its index on another thread.
            from toolkit.install.installer import install_environment

            return install_environment(
                context, request, solver, target_prefix, dry_run=dry_run, smoke_test=not no_proof
            )
        from toolkit.install import export, pip_export

        if print == "pip":
            command = pip_export.format_pip_command(request, reader, settings.wheel_name)
            return export.ExportResult(print, command)
        solver = ChannelSolver(context, reader, request.platform)
        return export.export_environment(context, str(print), request, solver)


@wrap_command
def headers(
    version: str,
    *,
    output: StrPath,
    channel: StrPath | None = None,
    mirror: StrPath | None = None,
    config: StrPath | None = None,
) -> HeadersResult:
    """Create the include root `output`, whose structs have the layout of oneDNN `version`."""
    from toolkit.install.headers import copy_headers

    settings, _ = load_settings(HeadersSettings, locals())
    output_directory = parse_path("output", output)
    with Context(settings.mirror) as context:
        reader = _open_permitted_channel(context, settings.channel) if settings.channel else None
        return copy_headers(context, version, output_directory, reader)


def _open_permitted_channel(context: Context, channel: str) -> ChannelReader:
    """Open a channel to install from, if conda's allowlist and denylist permit it."""
    from toolkit.channel.storage import open_reader
    from toolkit.conda.public_channel import validate_channel

    reader = open_reader(context, Location(expand_variables(channel)))
    validate_channel(context, reader.url)
    return reader
