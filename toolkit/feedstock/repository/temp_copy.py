"""A temporary copy of a feedstock, on which conda-smithy and the builders run."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from toolkit.core.context import Context
from toolkit.feedstock.repository import git
from toolkit.feedstock.repository.file_tree import Tree, write_tree
from toolkit.feedstock.repository.layout import FORGE_CONFIG_FILE, FeedstockLayout
from toolkit.feedstock.repository.text_files import normalize_text


@contextlib.contextmanager
def create_temp_copy(
    context: Context, layout: FeedstockLayout, tree: Tree
) -> Iterator[FeedstockLayout]:
    """Write `tree` to a temp directory, and yield the layout of that copy.

    The copy has the feedstock's directory name, from which conda-smithy names the repository.
    """
    with tempfile.TemporaryDirectory(prefix="feedstock-") as temp_directory:
        copy = replace(layout, root=Path(temp_directory, layout.root.resolve().name or "feedstock"))
        write_tree(copy.root, tree)
        for path in copy.root / FORGE_CONFIG_FILE, copy.recipe_path, *copy.variant_files:
            if path.exists():
                path.write_text(normalize_text(path.read_bytes().decode(errors="replace")), "utf-8")
        # Otherwise conda-smithy would stage files in the repository of a parent directory.
        git.create_repository(context, copy.root)
        yield copy
