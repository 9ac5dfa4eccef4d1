"""Solve and install conda environments, and index local channels."""

from collections.abc import Sequence
from pathlib import Path

import rattler
from rattler import MatchSpec, RepoDataRecord, exceptions
from rattler.index import index_fs

from toolkit.conda.coroutines import run_coroutine
from toolkit.conda.errors import UnsatisfiableError, raise_if_write_error
from toolkit.conda.gateway import RepodataGateway
from toolkit.conda.package_cache import get_package_cache_directory
from toolkit.conda.package_download import fetch_packages
from toolkit.conda.public_channel import CONDA_FORGE, CONDA_FORGE_URL, get_public_channel
from toolkit.core.cache import get_cache_directory
from toolkit.core.context import Context
from toolkit.core.errors import ToolError

ChannelSource = str | Path  # a channel's name or URL, or an indexed directory


def get_rattler_cache_directory() -> Path:
    """Return the repodata and package cache, which rattler-build shares as RATTLER_CACHE_DIR."""
    return get_cache_directory("rattler")


def solve_environment(
    context: Context,
    specs: Sequence[str],
    channels: Sequence[ChannelSource] = (CONDA_FORGE,),
    platform: str | None = None,
) -> list[RepoDataRecord]:
    """Solve `specs` with strict channel priority. `platform` defaults to the host's."""
    channel_urls = [
        channel.resolve().as_uri() if isinstance(channel, Path) else channel for channel in channels
    ]
    match_specs = [MatchSpec(spec, strict=False) for spec in specs]  # conda's parser is lenient
    gateway = RepodataGateway(context, channel_urls, platform=platform, use_overrides=False)
    try:
        return gateway.solve(match_specs)
    except UnsatisfiableError as error:
        raise ToolError(f"cannot install {', '.join(specs)}: {error}") from error


def list_public_records(
    context: Context, names: Sequence[str], *platforms: str, reuse_recent: bool = False
) -> list[RepoDataRecord]:
    """Return every conda-forge build of the packages `names` for `platforms`.

    Each record has conda-forge's own URL even if a mirror is configured, so the URL is safe to
    store. `PublicChannel` maps it back to the mirror for a download.
    """
    gateway = RepodataGateway(context, [CONDA_FORGE], reuse_recent=reuse_recent)
    records = gateway.query_records(names, platforms)
    public_channel = get_public_channel(context)
    for record in records:
        if key := public_channel.find_key(record.url):
            record.url, record.channel = f"{CONDA_FORGE_URL}/{key}", f"{CONDA_FORGE_URL}/"
    return records


def install_records(context: Context, records: list[RepoDataRecord], prefix: Path) -> None:
    """Install `records` into `prefix`, and remove every other package from it."""
    fetch_packages(context, records)
    link_records(records, prefix, prefix)


def link_records(records: list[RepoDataRecord], output_directory: Path, prefix: Path) -> None:
    """Link cached packages into `output_directory`, with `prefix` replacing their placeholder."""
    installation = rattler.install(
        records,
        output_directory,
        alternative_target_prefix=prefix.absolute(),
        package_cache=rattler.PackageCache(get_package_cache_directory()),
        client=rattler.Client(),  # the default client would load the user's credentials
        execute_link_scripts=False,
        show_progress=False,
    )
    try:
        run_coroutine(installation)
    except exceptions.InstallerError as error:
        raise_if_write_error(error, prefix)
        raise ToolError(f"cannot install into {prefix}: {error}") from error


def create_environment(
    context: Context,
    prefix: Path,
    specs: Sequence[str],
    channels: Sequence[ChannelSource] = (CONDA_FORGE,),
    platform: str | None = None,
) -> None:
    install_records(context, solve_environment(context, specs, channels, platform), prefix)


def index_channel(channel: Path) -> None:
    """Index every package in `channel` again, since a rebuilt package may reuse its file name."""
    run_coroutine(index_fs(channel, write_zst=False, write_shards=False, force=True))
