"""The commands that maintain a feedstock.

In each, `folder` is the feedstock's directory, and `pinning` is a file with conda-forge's global
pinning, or `latest`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from toolkit.api.arguments import StrList, StrPath, StrPathList, parse_path
from toolkit.api.invocation import load_settings, wrap_command
from toolkit.core.context import Context
from toolkit.model.command_settings import (
    FeedstockBumpSettings,
    FeedstockInitSettings,
    NetworkSettings,
)

if TYPE_CHECKING:
    from toolkit.feedstock.linting.linter import LintResult
    from toolkit.feedstock.result import UpdateResult


@wrap_command
def feedstock_init(
    folder: StrPath,
    *,
    pinning: StrPath | None = None,
    allow_older: bool = False,
    no_lint: bool = False,
    dry_run: bool = False,
    threading: StrList | None = None,
    platform: StrList | None = None,
    onednn: str | None = None,
    source: StrPath | None = None,
    sha256: str | None = None,
    glibc: str | None = None,
    build_number: int | None = None,
    maintainer: StrList | None = None,
    patch: StrPathList | None = None,
    cmake_arg: StrList | None = None,
    no_fast_build: bool | None = None,
    fast_build: bool | None = None,
    profile: str | None = None,
    format: str | None = None,
    channel: StrPath | None = None,
    to: StrPath | None = None,
    mirror: StrPath | None = None,
    config: StrPath | None = None,
) -> UpdateResult:
    """Create a feedstock, or replace the recipe of an existing one, and commit."""
    from toolkit.feedstock.init import init_feedstock
    from toolkit.feedstock.planning import InitRequest
    from toolkit.feedstock.update import UpdateOptions

    settings, explicit_values = load_settings(FeedstockInitSettings, locals())
    options = UpdateOptions(_parse_pinning(pinning), lint=not no_lint, commit=True, dry_run=dry_run)
    request = InitRequest(settings, set(explicit_values), allow_older)
    with Context(settings.mirror) as context:
        return init_feedstock(context, parse_path("folder", folder), request, options)


@wrap_command
def feedstock_rerender(
    folder: StrPath,
    *,
    pinning: StrPath | None = None,
    commit: bool = False,
    dry_run: bool = False,
    mirror: StrPath | None = None,
    config: StrPath | None = None,
) -> UpdateResult:
    """Regenerate a feedstock's CI files with conda-smithy."""
    from toolkit.feedstock.repository.layout import open_feedstock
    from toolkit.feedstock.update import UpdateOptions, rerender_feedstock

    settings, _ = load_settings(NetworkSettings, locals())
    options = UpdateOptions(_parse_pinning(pinning), lint=False, commit=commit, dry_run=dry_run)
    layout = open_feedstock(parse_path("folder", folder))
    with Context(settings.mirror) as context:
        return rerender_feedstock(context, layout, options)


@wrap_command
def feedstock_lint(
    folder: StrPath,
    *,
    pinning: StrPath | None = None,
    github: bool = False,
    mirror: StrPath | None = None,
    config: StrPath | None = None,
) -> LintResult:
    """Run conda-smithy's checks and the toolkit's on a feedstock or any recipe."""
    from toolkit.feedstock.linting.linter import lint_recipe
    from toolkit.feedstock.repository.layout import open_recipe
    from toolkit.feedstock.smithy import find_pinning

    settings, _ = load_settings(NetworkSettings, locals())
    layout = open_recipe(parse_path("folder", folder))
    with Context(settings.mirror) as context:
        pinning_file = find_pinning(context, _parse_pinning(pinning))
        return lint_recipe(context, layout, pinning_file, github=github)


@wrap_command
def feedstock_bump(
    folder: StrPath,
    *,
    pinning: StrPath | None = None,
    allow_older: bool = False,
    no_lint: bool = False,
    commit: bool = False,
    dry_run: bool = False,
    onednn: str | None = None,
    source: StrPath | None = None,
    sha256: str | None = None,
    mirror: StrPath | None = None,
    config: StrPath | None = None,
) -> UpdateResult:
    """Update a feedstock to the release that `onednn` or `source` names."""
    from toolkit.feedstock.bump import bump_feedstock
    from toolkit.feedstock.repository.layout import open_feedstock
    from toolkit.feedstock.update import UpdateOptions

    settings, _ = load_settings(FeedstockBumpSettings, locals())
    options = UpdateOptions(
        _parse_pinning(pinning), lint=not no_lint, commit=commit, dry_run=dry_run
    )
    layout = open_feedstock(parse_path("folder", folder))
    with Context(settings.mirror) as context:
        return bump_feedstock(context, layout, settings, options, allow_older=allow_older)


def _parse_pinning(pinning: StrPath | None) -> str | None:
    return None if pinning is None else str(parse_path("pinning", pinning))
