"""Read the settings that `init` preserves from the recipe that it replaces."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolkit.conda import tools
from toolkit.core import progress
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.location import strip_credentials
from toolkit.feedstock import releases
from toolkit.feedstock.migration.patches import read_applied_patches
from toolkit.feedstock.parsing import conda_build
from toolkit.feedstock.parsing.fields import RecipeFields, parse_fields
from toolkit.feedstock.repository.file_tree import Tree
from toolkit.feedstock.repository.layout import FeedstockLayout
from toolkit.feedstock.repository.text_files import (
    ensure_list,
    get_section,
    parse_yaml_mapping,
    read_normalized_text,
)
from toolkit.model.build_spec import SPEC_FILE, Patch
from toolkit.model.profiles import CONDA_FORGE_MARKER_FILE, CONDA_FORGE_PROFILE, FULL_PROFILE
from toolkit.model.release import Release, parse_sha256, parse_version

# The file that identifies each profile, in the order of checking. Users' feedstocks contain these
# names, so a name must stay here even if the generated recipe stops using it.
_PROFILES_BY_MARKER_FILE = {
    "tests/facts.json": FULL_PROFILE,
    CONDA_FORGE_MARKER_FILE: CONDA_FORGE_PROFILE,
}


@dataclass(frozen=True)
class ExistingRecipe:
    version: str
    build_number: int
    maintainers: tuple[str, ...]
    fields: RecipeFields
    patches: dict[str, Patch]  # by file name in the feedstock, in the order of application
    cmake_args: tuple[str, ...]
    profile: str | None  # None if the toolkit did not generate the recipe

    @property
    def uses_fast_build(self) -> bool:
        value = self.fields.expand("{{ fast_build }}")
        return value != "OFF" if self.profile == FULL_PROFILE else value == "ON"

    def get_release(self) -> Release:
        """Return the release that the recipe builds, with a URL that is safe to commit."""
        url = self.fields.render_url(self.version)
        sha256 = self.fields.sha256 and self.fields.expand(self.fields.sha256.value, self.version)
        try:
            if not (url and sha256):
                raise InputError("its source URL and sha256 cannot be computed from its variables.")
            version = parse_version(self.version)
            release = Release(version, parse_sha256(sha256), strip_credentials(url))
            if releases.is_local_release(release):
                return releases.replace_local_source(release, None)
        except InputError as error:
            raise InputError(
                f"cannot determine the release of the existing recipe: {error} "
                "Pass --onednn or --source."
            ) from None
        if release.url != url:
            progress.log_notice(f"the new recipe omits the credentials of {url}")
        return Release(version, release.sha256) if releases.is_upstream_url(url) else release

    def find_source_url(self, version: str) -> str | None:
        """Return the URL, without credentials, from which the recipe would download `version`."""
        if version != self.version and not self.fields.has_versioned_url:
            return None
        url = self.fields.render_url(version)
        return strip_credentials(url) if url else None


def read_existing_recipe(context: Context, layout: FeedstockLayout, tree: Tree) -> ExistingRecipe:
    text = read_normalized_text(layout.recipe_path)
    if not re.search(r"onednn|mkl-?dnn", text, re.I):
        raise InputError(
            f"{layout.root} is not a oneDNN feedstock: {layout.recipe_name} mentions neither "
            "onednn nor mkldnn."
        )
    if layout.recipe_format == "conda":
        pinning_path = tools.ensure_pinning_file(context)
        renderings, _ = conda_build.render_documents(context, layout, pinning_path)
        documents = [rendering.document for rendering in renderings]
    else:
        documents = [parse_yaml_mapping(text, layout.recipe_path)]
    fields = parse_fields(text)
    package = get_section(documents[0], "package") or get_section(documents[0], "recipe")
    version = fields.expand(str(package.get("version", "{{ version }}")))
    return ExistingRecipe(
        version=version or "an unknown release",
        build_number=max((int(field.value) for field in fields.build_numbers), default=0),
        maintainers=_parse_maintainers(text, documents[0]),
        fields=fields,
        patches=read_applied_patches(context, layout, tree, documents, fields),
        cmake_args=_read_cmake_args(layout.recipe_path.with_name(SPEC_FILE)),
        profile=detect_profile(layout, tree),
    )


def detect_profile(layout: FeedstockLayout, tree: Tree) -> str | None:
    """Return the profile of a recipe that the toolkit generated, or None for any other recipe."""
    for marker_file, profile in _PROFILES_BY_MARKER_FILE.items():
        if f"{layout.recipe_directory}/{marker_file}" in tree:
            return profile
    return None


def _parse_maintainers(text: str, document: dict[str, Any]) -> tuple[str, ...]:
    # conda-build reads a flow sequence at the end of a line as a selector, and drops the line.
    if flow_sequence := re.search(r"^ +recipe-maintainers: *\[(.*?)\]", text, re.M):
        return tuple(re.findall(r"[\w./-]+", flow_sequence[1]))
    return tuple(map(str, ensure_list(get_section(document, "extra").get("recipe-maintainers"))))


def _read_cmake_args(spec_path: Path) -> tuple[str, ...]:
    if not spec_path.is_file():
        return ()
    try:
        build_spec = json.loads(read_normalized_text(spec_path))
        return tuple(map(str, ensure_list(build_spec["cmake_args"])))
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(
            f"{spec_path} must be a JSON object with the list `cmake_args`. Fix or delete the file."
        ) from None
