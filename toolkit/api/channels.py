"""The commands that publish to a channel, list it, and yank its builds."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from toolkit.api.arguments import (
    StrPath,
    StrPaths,
    is_url_argument,
    parse_path,
    parse_paths,
    parse_strings,
    to_list,
)
from toolkit.api.invocation import load_settings, validate_config, wrap_command
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.location import Location, expand_variables
from toolkit.model.command_settings import PublishSettings

if TYPE_CHECKING:
    from toolkit.channel.listing import ChannelListing
    from toolkit.channel.publish.pipeline import PublishResult
    from toolkit.channel.yank.pipeline import YankResult


@wrap_command
def publish(
    paths: StrPaths,
    *,
    dry_run: bool = False,
    no_consumers: bool = False,
    ignore: str | Iterable[str] | None = None,
    channel: StrPath | None = None,
    to: StrPath | None = None,
    mirror: StrPath | None = None,
    public: bool | None = None,
    config: StrPath | None = None,
) -> PublishResult:
    """Verify packages and wheels, upload them to the target `to`, and index them.

    A channel's URL in `paths` promotes every build that is available in that channel.
    """
    from toolkit.channel.publish.pipeline import open_target, publish_files
    from toolkit.channel.upload.services import open_source

    settings, _ = load_settings(PublishSettings, locals())
    sources = to_list(paths)
    urls = list(filter(is_url_argument, sources))
    local_paths = parse_paths(
        [path for path in sources if path not in urls], allow_empty=bool(urls)
    )
    if not settings.to:
        raise InputError("the target is missing. Pass --to TARGET, or set `to` in toolkit.toml.")
    read_location = Location(settings.channel) if settings.channel else None
    with Context(settings.mirror) as context:
        target = open_target(context, Location(expand_variables(settings.to)), read_location)
        return publish_files(
            context,
            [*local_paths, *(open_source(context, _parse_target(url)) for url in urls)],
            target,
            dry_run=dry_run,
            run_consumers=not no_consumers,
            ignored_codes=parse_strings("ignore", ignore or ()),
            allow_public=settings.public,
        )


@wrap_command
def channel_list(target: StrPath, *, config: StrPath | None = None) -> ChannelListing:
    """List the builds and wheels of the channel at `target`, and whether each is yanked."""
    from toolkit.channel.listing import list_channel
    from toolkit.channel.upload.services import open_source

    validate_config(config)
    with Context() as context:
        return list_channel(open_source(context, _parse_target(target)))


@wrap_command
def channel_yank(
    target: StrPath, spec: str, *, dry_run: bool = False, config: StrPath | None = None
) -> YankResult:
    """Yank the builds that match the conda match spec `spec`, with their siblings and wheels."""
    validate_config(config)
    return _set_yanked(target, spec, is_yank=True, dry_run=dry_run)


@wrap_command
def channel_unyank(
    target: StrPath, spec: str, *, dry_run: bool = False, config: StrPath | None = None
) -> YankResult:
    """Unyank the builds that match the conda match spec `spec`, with their siblings and wheels."""
    validate_config(config)
    return _set_yanked(target, spec, is_yank=False, dry_run=dry_run)


def _set_yanked(target: StrPath, spec: str, *, is_yank: bool, dry_run: bool) -> YankResult:
    from toolkit.channel.storage import open_existing_store
    from toolkit.channel.yank.pipeline import set_yanked
    from toolkit.conda.match_spec import parse_match_spec

    if not isinstance(spec, str):
        raise InputError(
            f"spec must be a str with one conda match spec, got {type(spec).__name__}."
        )
    match_spec = parse_match_spec(spec)
    with Context() as context:
        store = open_existing_store(context, _parse_target(target))
        return set_yanked(context, store, match_spec, is_yank, dry_run=dry_run)


def _parse_target(target: StrPath) -> Location:
    """Return a URL without surrounding whitespace, or else an absolute path."""
    if isinstance(target, str) and is_url_argument(target.strip()):
        return Location(expand_variables(target.strip()))
    return Location(parse_path("target", target).absolute())
