"""Regenerate `recipes/`, in which each file with a copy elsewhere is a symbolic link.

Usage: update_recipes.py [--check]

A script links to its source in `toolkit/`. A generated file that several recipes have in common
links to `recipes/shared/`. With --check, nothing is written, and stale paths give exit code 1.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from toolkit import api
from toolkit.core.filesystem import LOADED_LIBRARIES_SCRIPT
from toolkit.recipe.linked_layout import HIDDEN_DIRECTORY
from toolkit.recipe.scripts import FILES_DIRECTORY

PROJECT_ROOT = Path(__file__).resolve().parents[1]
RECIPES_DIRECTORY = Path("recipes")
SHARED_DIRECTORY = RECIPES_DIRECTORY / "shared"
SELECTIONS: list[dict[str, Any]] = [{"all": True}, {"threading": "tbb,threadpool,seq"}]
# By path relative to the project root: a file's content, or a symbolic link's target.
Tree = dict[Path, bytes | str]


def generate_recipes() -> dict[Path, bytes]:
    """Return the content of every file, with the rattler-build recipes in the linked layout."""
    with tempfile.TemporaryDirectory() as temp_name:
        root = Path(temp_name)
        options: dict[str, Any] = {"output": root / RECIPES_DIRECTORY, "config": os.devnull}
        for selection in SELECTIONS:
            for directory in api.generate(**selection, **options, check=True).recipes:
                if directory.parent.name == "rattler":
                    (directory / HIDDEN_DIRECTORY).mkdir(parents=True, exist_ok=True)
            api.generate(**selection, **options)
        paths = sorted(path for path in root.rglob("*") if path.is_file())
        return {path.relative_to(root): path.read_bytes() for path in paths}


def replace_copies_with_links(files: dict[Path, bytes]) -> Tree:
    scripts = [LOADED_LIBRARIES_SCRIPT, *filter(Path.is_file, FILES_DIRECTORY.rglob("*"))]
    originals = {path.read_bytes(): path.resolve().relative_to(PROJECT_ROOT) for path in scripts}
    copy_counts = Counter(files.values())
    tree: Tree = {}
    for path, content in files.items():
        _, recipe_format, recipe_name, *name_parts = path.parts
        if content not in originals and copy_counts[content] > 1:
            originals[content] = SHARED_DIRECTORY.joinpath(recipe_name, *name_parts)
            tree[originals[content]] = content
        if content not in originals:
            tree[path] = content
            continue
        if recipe_format == "rattler" and HIDDEN_DIRECTORY not in name_parts:
            # rattler-build stores this link as it is, so its target must be inside the recipe.
            tree[path] = f"{HIDDEN_DIRECTORY}/{path.name}"
            path = path.parent / HIDDEN_DIRECTORY / path.name
        tree[path] = os.path.relpath(originals[content], path.parent)
    return tree


def list_managed_directories(tree: Tree) -> set[Path]:
    """Other directories in `recipes/` come from a user's `gen-recipe`, and are not touched."""
    directories = {Path(*path.parts[:3]) for path in tree}
    return {SHARED_DIRECTORY, *(d for d in directories if d.parent != SHARED_DIRECTORY)}


def read_tree(root: Path, directories: set[Path]) -> Tree:
    paths = (path for directory in directories for path in (root / directory).rglob("*"))
    return {
        path.relative_to(root): str(path.readlink()) if path.is_symlink() else path.read_bytes()
        for path in paths
        if (path.is_symlink() or path.is_file()) and "__pycache__" not in path.parts
    }


def write_tree(root: Path, tree: Tree) -> None:
    """Delete the managed directories first, so that no write follows a link."""
    for directory in list_managed_directories(tree):
        if (root / directory).exists():
            shutil.rmtree(root / directory)
    for path, value in tree.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(value, str):
            (root / path).symlink_to(value)
        else:
            (root / path).write_bytes(value)


def main() -> int:
    parser = argparse.ArgumentParser(description="Regenerate recipes/.")
    parser.add_argument("--check", action="store_true", help="only list the stale paths")
    args = parser.parse_args()
    expected = replace_copies_with_links(generate_recipes())
    actual = read_tree(PROJECT_ROOT, list_managed_directories(expected))
    stale_paths = sorted(p for p in expected | actual if expected.get(p) != actual.get(p))
    for path in stale_paths:
        print(f"{'stale' if args.check else 'updated'}: {path}")
    if args.check:
        return int(bool(stale_paths))
    write_tree(PROJECT_ROOT, expected)
    return 0


if __name__ == "__main__":
    sys.exit(main())
