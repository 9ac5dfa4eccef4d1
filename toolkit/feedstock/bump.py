"""`toolkit feedstock bump`: update a feedstock to another release of oneDNN."""

import json
import re
from dataclasses import replace

from toolkit.artifacts.source import read_release
from toolkit.core import progress
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.formatting import quote_shell_command
from toolkit.feedstock import releases
from toolkit.feedstock.migration.existing_recipe import detect_profile
from toolkit.feedstock.parsing.fields import RecipeFields, parse_fields, replace_fields
from toolkit.feedstock.repository import git
from toolkit.feedstock.repository.file_tree import read_tree
from toolkit.feedstock.repository.layout import FeedstockLayout
from toolkit.feedstock.repository.text_files import read_raw_text
from toolkit.feedstock.result import UpdateResult
from toolkit.feedstock.update import UpdateOptions, update_feedstock
from toolkit.model.command_settings import FeedstockBumpSettings
from toolkit.model.profiles import FULL_PROFILE
from toolkit.model.release import (
    ARCHIVE_URL_TEMPLATE,
    Release,
    get_upstream_release,
    load_known_releases,
    parse_version,
)

_SAFE_URL_PATTERN = re.compile(r"[\w%+./:=@~-]+", re.A)  # nothing that YAML or Jinja interprets


def bump_feedstock(
    context: Context,
    layout: FeedstockLayout,
    settings: FeedstockBumpSettings,
    options: UpdateOptions,
    *,
    allow_older: bool = False,
) -> UpdateResult:
    """Rewrite the recipe's version, hash and build number in place, and rerender."""
    if not (settings.onednn or settings.source):
        raise InputError("no release is specified: pass --onednn VERSION or --source ARCHIVE.")
    options = replace(options, allow_existing_errors=True)
    root, recipe_name = layout.root, layout.recipe_name
    tree = read_tree(root, layout.recipe_directory)
    text = read_raw_text(layout.recipe_path)
    fields = parse_fields(text)
    if not (fields.version and fields.url and fields.sha256 and fields.build_numbers):
        missing_field = _find_missing_field(fields)
        raise InputError(f"cannot bump {layout.recipe_path}: it has no {missing_field}.")
    old_version = fields.version.value
    release = _resolve_release(context, fields, settings)
    if not allow_older:
        releases.reject_downgrade(release.version, old_version)
    is_same_series = old_version.partition(".")[0] == str(release.series.major)
    if detect_profile(layout, tree) == FULL_PROFILE and not is_same_series:
        args = "feedstock", "init", root.absolute(), "--onednn", release.version
        raise InputError(
            f"oneDNN {old_version} and {release.version} have different sonames and tests, so "
            f"the recipe must be regenerated: {quote_shell_command('toolkit', *args)}"
        )

    message = f"Update to oneDNN {release.version}"
    metadata = {"was": old_version, "version": release.version, "sha256": release.sha256}
    if (release.version, release.sha256) == (old_version, fields.sha256.value.lower()):
        if git.is_repository(root) and git.find_uncommitted_files(context, root, [recipe_name]):
            # An earlier bump may have stopped before it rerendered or committed.
            edits = {recipe_name: tree[recipe_name]}
            result = update_feedstock(context, layout, tree, edits, message, options)
        else:
            result = UpdateResult.from_changes(layout, tree, {})
        return replace(result, facts=metadata)

    # YAML would read an unquoted 3.10 as the number 3.1.
    version_text = release.version if fields.version.is_quoted else json.dumps(release.version)
    new_values = {fields.version: version_text, fields.sha256: release.sha256}
    for field in fields.build_numbers:  # a new source for the same version is a new build
        build_number = int(field.value) + 1 if release.version == old_version else 0
        releases.validate_build_number(build_number, text)
        new_values[field] = str(build_number)
    if new_url := _get_new_url(fields, release, layout.recipe_format):
        new_values[fields.url] = new_url
    new_content = replace_fields(text, new_values).encode()
    edits = {recipe_name: replace(tree[recipe_name], content=new_content)}
    partially_edited = [] if new_url else [recipe_name]
    if release.untested_warning:
        progress.log_notice(release.untested_warning)
    result = update_feedstock(
        context, layout, tree, edits, message, options, partially_edited=partially_edited
    )
    return replace(result, facts=metadata)


def _resolve_release(
    context: Context, fields: RecipeFields, settings: FeedstockBumpSettings
) -> Release:
    """Return the requested release. Its archive is downloaded only if the hash is unknown."""
    assert fields.version and fields.sha256
    if settings.source:
        release = read_release(context, settings)
        is_local = releases.is_local_release(release)
        return _replace_local_archive(fields, release) if is_local else release
    version = parse_version(settings.onednn)
    if version == fields.version.value and not settings.sha256:
        return Release(version, fields.sha256.value.lower())
    if settings.sha256 or version in load_known_releases():
        return get_upstream_release(version, settings.sha256)
    upstream_url = ARCHIVE_URL_TEMPLATE.format(version=version)
    url = fields.render_url(version) if fields.has_versioned_url else upstream_url
    if url is None:
        raise InputError(
            f"oneDNN {version} is not a known release, and the recipe's URL depends on more than "
            "the recipe's variables. Pass the archive with --source, or its hash with --sha256."
        )
    return replace(read_release(context, replace(settings, source=url, onednn=version)), url=None)


def _replace_local_archive(fields: RecipeFields, release: Release) -> Release:
    """Treat a local archive as a copy of the one at the recipe's URL, if that URL is versioned."""
    url = fields.render_url(release.version) if fields.has_versioned_url else None
    if fields.has_versioned_url and url is None and not release.directory:
        return replace(release, url=None)  # the URL cannot be rendered, and stays unchanged
    return releases.replace_local_source(release, url)


def _get_new_url(fields: RecipeFields, release: Release, recipe_format: str) -> str | None:
    """Return the source URL to write into the recipe, or None to leave it unchanged."""
    if release.url is None:
        if fields.has_versioned_url:
            return None
        reference = "${{ version }}" if recipe_format == "rattler" else "{{ version }}"
        return ARCHIVE_URL_TEMPLATE.format(version=reference)
    if release.url == fields.render_url(release.version):
        return None
    if not _SAFE_URL_PATTERN.fullmatch(release.url):
        raise InputError(
            f"the source URL {release.url} contains characters that are special in a recipe. "
            "Percent-encode them as %XX."
        )
    return release.url


def _find_missing_field(fields: RecipeFields) -> str:
    """Return a description of the first required field that the recipe does not have."""
    required_fields = {
        "variable named version": fields.version,
        "source with a url": fields.url,
        "sha256 in the source with the url": fields.sha256,
        "build number": fields.build_numbers,
    }
    return next(description for description, field in required_fields.items() if not field)
