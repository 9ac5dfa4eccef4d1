"""The rendered outputs of a recipe, in one representation for both formats."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from toolkit.feedstock.parsing.build_scripts import BuildScript

MAX_VARIANTS = 256  # on one platform
EXACT_PIN = "<exact>"  # the version in the match spec of a `pin_subpackage(..., exact=True)`


@dataclass(frozen=True)
class RenderedOutput:
    """One output of one variant on one platform."""

    name: str
    platform: str
    variant: Mapping[str, str]
    build_string: str
    build: tuple[str, ...]  # this and the next four contain match specs
    host: tuple[str, ...]
    run: tuple[str, ...]
    constrains: tuple[str, ...]
    run_exports: tuple[str, ...]
    ignored_run_exports: tuple[str, ...]
    script: BuildScript
    test_commands: tuple[str, ...]
    test_requirements: tuple[str, ...]
    has_import_test: bool  # a test script file counts too
    has_downstream_tests: bool
    is_package: bool = True  # False for a build step that several outputs share


def get_pinning_env(recipe_path: Path) -> dict[str, str]:
    """Return the variable with which conda-smithy enables the global pinning's CUDA variants."""
    text = recipe_path.read_text("utf-8")
    uses_cuda = re.search(r"""^[^#\n]*compiler\(["']cuda["']\)""", text, re.M)
    return {"CF_CUDA_ENABLED": str(bool(uses_cuda))}
