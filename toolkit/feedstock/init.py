"""`toolkit feedstock init`: create a feedstock, or replace the recipe of an existing one."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.formatting import format_truncated_list
from toolkit.feedstock import releases, smithy
from toolkit.feedstock.migration import variant_config
from toolkit.feedstock.migration.behavior_changes import FeedstockState, describe_behavior_changes
from toolkit.feedstock.migration.existing_recipe import read_existing_recipe
from toolkit.feedstock.migration.patches import PATCH_EXTENSIONS
from toolkit.feedstock.parsing.renderer import render_recipe
from toolkit.feedstock.planning import InitRequest, plan_feedstock
from toolkit.feedstock.private_channel import (
    README_FILE,
    UPLOAD_SECRETS,
    WORKFLOW_FILE,
    PrivateChannel,
    is_private_feedstock,
)
from toolkit.feedstock.repository import forge_config, git, write_log
from toolkit.feedstock.repository.file_tree import (
    Changes,
    File,
    Tree,
    is_temp_file,
    merge_changes,
    read_tree,
)
from toolkit.feedstock.repository.layout import (
    CONDA_VARIANT_FILE,
    DEFAULT_RECIPE_DIRECTORY,
    FORGE_CONFIG_FILE,
    VARIANT_FILES,
    FeedstockLayout,
    open_feedstock,
)
from toolkit.feedstock.repository.temp_copy import create_temp_copy
from toolkit.feedstock.repository.text_files import read_raw_text
from toolkit.feedstock.result import UpdateResult
from toolkit.feedstock.update import UpdateOptions, update_feedstock
from toolkit.model.build_spec import BuildPlan
from toolkit.model.profiles import CONDA_FORGE_PROFILE, FULL_PROFILE
from toolkit.recipe.patches import GIT_APPLY_DIRECTORY
from toolkit.recipe.renderer import render_onednn_recipe
from toolkit.recipe.schema import RecipeFiles

DEFAULT_FORMAT = "rattler"
# The files that a hosting site creates in a new repository.
_STARTER_FILE_PATTERN = re.compile(r"\.git(ignore|attributes)?|README.*|LICENSE.*")
# The files in the recipe directory that are not removed with the old recipe.
_PRESERVED_FILE_PATTERN = re.compile(
    rf"(?!.*/{GIT_APPLY_DIRECTORY}/).*(\.patch|\.diff|/yum_requirements\.txt)"
)


def init_feedstock(
    context: Context, root: Path, request: InitRequest, options: UpdateOptions
) -> UpdateResult:
    """Generate the recipe in `root`, rerender, and commit."""
    private_channel = request.private_channel
    old_layout = open_feedstock(root) if (root / FORGE_CONFIG_FILE).exists() else None
    layout = old_layout or FeedstockLayout(root, DEFAULT_RECIPE_DIRECTORY, DEFAULT_FORMAT)
    layout = replace(layout, recipe_format=request.recipe_format or layout.recipe_format)
    if old_layout:
        old_tree = read_tree(root, layout.recipe_directory)
        existing = read_existing_recipe(context, old_layout, old_tree)
        if is_private_feedstock(old_tree) and not private_channel:
            raise InputError(f"{root} is a private feedstock. Pass its --channel again.")
    else:
        old_tree, existing = _read_new_directory(context, root), None
    plan, exclusion_reasons = plan_feedstock(context, request, existing)
    migrated_patches = list(existing.patches) if existing else []
    old_state = _render_state(context, old_layout, old_tree, options) if old_layout else None

    def compute_edits(plan: BuildPlan) -> Changes:
        recipe_files = _generate_recipe(plan, layout.recipe_format, old_state, request)
        files = _generate_files(context, layout, old_tree, recipe_files, plan, private_channel)
        return _diff_files(context, layout, old_tree, files, migrated_patches)

    has_build_number = "build_number" in request.explicit_keys or request.settings.build_number
    if (
        old_layout
        and existing
        and existing.version == plan.release.version
        and not has_build_number
    ):
        plan = replace(plan, build_number=existing.build_number)
        # A build number that an earlier run wrote but did not commit has not been published.
        is_pending = old_layout.recipe_name in write_log.find_pending_files(context, root, old_tree)
        if any(map(layout.is_in_recipe_directory, compute_edits(plan))) and not is_pending:
            plan = replace(plan, build_number=existing.build_number + 1)
    releases.validate_build_number(plan.build_number)
    edits = compute_edits(plan)

    message = f"Build oneDNN {plan.release.version} with onednn-toolkit's recipe"
    behavior_changes = []
    if old_state and existing and edits:
        new_state = _render_state(context, layout, merge_changes(old_tree, edits), options)
        behavior_changes = describe_behavior_changes(old_state, new_state, existing, plan)
        message += "\n\n" + "\n".join(f"- {sentence}" for sentence in behavior_changes)
    # With the recipe among the edits, the commit includes the recipe files of a killed run.
    all_edits = {layout.recipe_name: old_tree.get(layout.recipe_name), **edits}
    options = replace(options, commit=True)
    result = update_feedstock(context, layout, old_tree, all_edits, message, options)

    is_replaced = old_layout and old_layout.recipe_name in edits
    notes = _describe_replacement(old_tree, edits, migrated_patches) if is_replaced else []
    if plan.profile == FULL_PROFILE and not (private_channel or request.settings.profile):
        notes.append(
            f"the recipe keeps its profile. --profile={CONDA_FORGE_PROFILE} gives a shorter one"
        )
    return replace(
        result,
        facts=_summarize_plan(plan, private_channel),
        left_out=exclusion_reasons,
        behaviour=behavior_changes,
        notes=notes,
    )


def _read_new_directory(context: Context, root: Path) -> Tree:
    """Return the files in `root`, which must be missing, empty, or a new repository."""
    unexpected_names = {path.name for path in root.iterdir()} if root.exists() else set()
    tree: Tree = {}
    if git.is_repository(root):
        tree = read_tree(root, DEFAULT_RECIPE_DIRECTORY)
        unexpected_names -= {
            name for name in unexpected_names if _STARTER_FILE_PATTERN.fullmatch(name)
        }
        tracked_names = git.list_tracked_files(context, root)
        if not any(Path(name).is_relative_to(DEFAULT_RECIPE_DIRECTORY) for name in tracked_names):
            # A killed `init` leaves some of its files and their directories.
            unexpected_names -= {Path(name).parts[0] for name in write_log.read_log(context, root)}
    if unexpected_names := {name for name in unexpected_names if not is_temp_file(Path(name))}:
        raise InputError(
            f"{root} has no {FORGE_CONFIG_FILE} and is not empty: it contains "
            f"{format_truncated_list(sorted(unexpected_names))}. Pass a feedstock or a new "
            "directory."
        )
    return tree


def _render_state(
    context: Context, layout: FeedstockLayout, tree: Tree, options: UpdateOptions
) -> FeedstockState:
    with create_temp_copy(context, layout, tree) as copy:
        pinning_path = smithy.find_pinning(context, options.pinning)
        try:
            return FeedstockState(layout, tree, render_recipe(context, copy, pinning_path).outputs)
        except InputError:
            return FeedstockState(layout, tree, None)


def _generate_recipe(
    plan: BuildPlan, recipe_format: str, old_state: FeedstockState | None, request: InitRequest
) -> RecipeFiles:
    """Return the recipe's files. The conda-forge profile preserves custom variant keys."""
    recipe_files = render_onednn_recipe(plan, recipe_format)
    if plan.profile == CONDA_FORGE_PROFILE:
        old_text, preserve_glibc = "", False
        if old_state:
            old_text = old_state.get_text(
                f"{old_state.layout.recipe_directory}/{CONDA_VARIANT_FILE}"
            )
            preserve_glibc = not request.settings.glibc and variant_config.has_sufficient_glibc(
                old_state.outputs or (), plan
            )
        recipe_files[CONDA_VARIANT_FILE] = variant_config.merge_custom_blocks(
            recipe_files[CONDA_VARIANT_FILE], old_text, preserve_glibc=preserve_glibc
        )
    return recipe_files


def _generate_files(
    context: Context,
    layout: FeedstockLayout,
    old_tree: Tree,
    recipe_files: RecipeFiles,
    plan: BuildPlan,
    private_channel: PrivateChannel | None,
) -> Tree:
    """Return every file that `init` writes, except those that conda-smithy renders."""
    root, recipe_format = layout.root, layout.recipe_format
    channel_keys = private_channel.format_variant_keys(recipe_format) if private_channel else ""
    texts = {
        f"{layout.recipe_directory}/{name}": text + channel_keys if name in VARIANT_FILES else text
        for name, text in recipe_files.items()
    }
    platforms = list(dict.fromkeys(variant.platform for variant in plan.variants))
    is_new = FORGE_CONFIG_FILE not in old_tree
    extra_settings = forge_config.PUBLIC_SETTINGS if is_new else {}
    config_text = "" if is_new else read_raw_text(root / FORGE_CONFIG_FILE)
    if private_channel:
        extra_settings = private_channel.get_forge_settings(platforms)
        has_workflow_settings = smithy.supports_setting(context, "workflow_settings")
        config_text = forge_config.configure_publishing(
            config_text, UPLOAD_SECRETS, root, has_workflow_settings=has_workflow_settings
        )
        texts |= private_channel.render_ci_files(layout.recipe_directory)
        if is_new or WORKFLOW_FILE not in old_tree:
            texts[README_FILE] = private_channel.render_readme()
    texts[FORGE_CONFIG_FILE] = forge_config.configure_build(
        config_text, recipe_format, platforms, extra_settings, root
    )
    return {name: File(text.encode(errors="surrogateescape")) for name, text in texts.items()}


def _diff_files(
    context: Context,
    layout: FeedstockLayout,
    old_tree: Tree,
    new_files: Tree,
    migrated_patches: Collection[str],
) -> Changes:
    """Return the `new_files` that differ, and the removal of the old recipe's tracked files."""
    root = layout.root
    tracked_names = git.list_tracked_files(context, root) if git.is_repository(root) else set()
    stale_names = [
        name
        for name in sorted((old_tree.keys() & tracked_names) - new_files.keys())
        if layout.is_in_recipe_directory(name)
        and (name in migrated_patches or not _PRESERVED_FILE_PATTERN.fullmatch(name))
    ]
    return dict.fromkeys(stale_names) | {
        name: file for name, file in new_files.items() if not file.has_same_text(old_tree.get(name))
    }


def _summarize_plan(plan: BuildPlan, private_channel: PrivateChannel | None) -> dict[str, str]:
    summary = {
        "profile": plan.profile,
        "version": plan.release.version,
        "build_number": str(plan.build_number),
        "maintainers": ", ".join(plan.maintainers),
    }
    if private_channel:
        summary |= {"channel": private_channel.url, "uploads_to": private_channel.upload_target}
    return summary


def _describe_replacement(
    old_tree: Tree, edits: Changes, migrated_patches: Collection[str]
) -> list[str]:
    """Return notes on what happened to the old recipe and its patches."""
    notes = ["the old recipe, including your edits, is now only in the git history"]
    if migrated_patches:
        notes.append(f"the new recipe applies the old one's patches: {', '.join(migrated_patches)}")
    patch_names = {
        name
        for name in old_tree
        if name.endswith(PATCH_EXTENSIONS) and _PRESERVED_FILE_PATTERN.match(name)
    }
    if unused_names := sorted(patch_names - {*migrated_patches, *edits}):
        notes.append(f"preserved, although neither recipe applies them: {', '.join(unused_names)}")
    return notes
