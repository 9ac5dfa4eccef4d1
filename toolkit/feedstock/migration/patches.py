"""Find the patches that an existing recipe applies, so that the new recipe applies them too."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.formatting import format_truncated_list
from toolkit.feedstock.parsing.fields import RecipeFields
from toolkit.feedstock.repository.file_tree import Tree
from toolkit.feedstock.repository.layout import FeedstockLayout
from toolkit.feedstock.repository.text_files import ensure_list, get_section
from toolkit.model.build_spec import Patch
from toolkit.recipe.patches import GIT_APPLY_DIRECTORY, SERIES_FILE, read_patch

PATCH_EXTENSIONS = (".patch", ".diff")
_SCRIPT_EXTENSIONS = (".sh", ".bat", ".py", ".cmake", ".ps1")
_CONDITIONAL_REASON = "it is applied under a condition, but the new recipe would always apply it"


def read_applied_patches(
    context: Context,
    layout: FeedstockLayout,
    tree: Tree,
    documents: list[dict[str, Any]],
    fields: RecipeFields,
) -> dict[str, Patch]:
    """Return the patches in the order of application, by their name in `tree`.

    `documents` has each rendering of a meta.yaml, or the unrendered recipe.yaml. Raise
    `InputError` if the new recipe could not apply a patch in the same way.
    """
    listed_names, *other_lists = (_list_onednn_patches(document, fields) for document in documents)
    for other_names in other_lists:
        if other_names != listed_names:
            differing_names = sorted(set(listed_names) ^ set(other_names)) or listed_names
            raise _create_error(differing_names, _CONDITIONAL_REASON)
    names = [PurePosixPath(layout.recipe_directory, name).as_posix() for name in listed_names]
    if series_file := tree.get(f"{layout.recipe_directory}/{SERIES_FILE}"):
        lines = series_file.content.decode(errors="replace").splitlines()
        names += [f"{layout.recipe_directory}/{line}" for line in lines if line]
    _reject_indirect_patches(layout, tree, names)
    patches: dict[str, Patch] = {}
    for name in names:
        if name not in tree:
            raise _create_error([name], "there is no such file in the recipe directory")
        try:
            patch = read_patch(context, layout.root / name)
        except InputError as error:
            raise _create_error([name], str(error).removeprefix("--patch ").rstrip(".")) from None
        if patch.name.lower() in (other.name.lower() for other in patches.values()):
            raise _create_error([name], "another patch has the same file name")
        patches[name] = patch
    return patches


def _list_onednn_patches(document: dict[str, Any], fields: RecipeFields) -> list[str]:
    """Return the `patches` of oneDNN's source in `document`."""
    sections = [document, get_section(document, "cache"), *ensure_list(document.get("outputs"))]
    sources = [
        branch
        for section, is_conditional in _iter_branches(sections)
        for branch in _iter_branches(ensure_list(section.get("source")), is_conditional)
    ]
    patch_lists = []
    for source, is_conditional in sources:
        names = [_expand_patch_name(item, fields) for item in ensure_list(source.get("patches"))]
        if names and is_conditional:
            raise _create_error(names, _CONDITIONAL_REASON)
        if len(sources) == 1 or _is_onednn_source(source, fields):
            patch_lists.append(names)
        elif names:
            raise _create_error(names, "it applies to another source than oneDNN's")
    if any(names != patch_lists[0] for names in patch_lists):
        all_names = [name for names in patch_lists for name in names]
        raise _create_error(all_names, "only some of the outputs apply it")
    return patch_lists[0] if patch_lists else []


def _iter_branches(
    items: list[Any], is_conditional: bool = False
) -> Iterator[tuple[dict[str, Any], bool]]:
    """Yield each mapping in `items`, and whether it is inside an `if`."""
    for item in items:
        if isinstance(item, dict) and "if" in item:
            branches = ensure_list(item.get("then")) + ensure_list(item.get("else"))
            yield from _iter_branches(branches, True)
        elif isinstance(item, dict):
            yield item, is_conditional


def _expand_patch_name(item: Any, fields: RecipeFields) -> str:
    if isinstance(item, dict):
        raise _create_error(ensure_list(item.get("then") or item.get("else")), _CONDITIONAL_REASON)
    if not (name := fields.expand(str(item))):
        raise _create_error([str(item)], "its name depends on more than the recipe's variables")
    return name


def _is_onednn_source(source: dict[str, Any], fields: RecipeFields) -> bool:
    sha256 = fields.sha256 and fields.expand(fields.sha256.value)
    return bool(sha256) and fields.expand(str(source.get("sha256"))) == sha256


def _reject_indirect_patches(layout: FeedstockLayout, tree: Tree, applied_names: list[str]) -> None:
    """Reject a patch that a script applies, or that is selected only on an unsupported platform."""
    generated_prefix = f"{layout.recipe_directory}/{GIT_APPLY_DIRECTORY}/"
    recipe_files = [
        name
        for name in tree
        if layout.is_in_recipe_directory(name) and not name.startswith(generated_prefix)
    ]
    applied_base_names = {PurePosixPath(name).name for name in applied_names}
    unlisted_patches = [
        name
        for name in recipe_files
        if name.endswith(PATCH_EXTENSIONS) and PurePosixPath(name).name not in applied_base_names
    ]
    for file_name in recipe_files:
        if file_name != layout.recipe_name and not file_name.endswith(_SCRIPT_EXTENSIONS):
            continue
        code = re.sub(r"(?m)(^|\s)#.*", "", tree[file_name].content.decode(errors="replace"))
        tokens = set(re.split(r"""[\s/\\"'<>;,()\[\]]+""", code))
        for patch_name in unlisted_patches:
            patch_path = PurePosixPath(patch_name)
            if tokens & {patch_path.name, f"*{patch_path.suffix}"}:
                reason = f"{file_name} applies it with a command or under a condition"
                raise _create_error([patch_name], reason)


def _create_error(patch_names: list[str], reason: str) -> InputError:
    return InputError(
        f"cannot migrate {format_truncated_list(patch_names)} to the new recipe: {reason}. List it "
        "unconditionally in the `patches` of oneDNN's source, or remove it from the old recipe. "
        "Then commit, and run this command again."
    )
