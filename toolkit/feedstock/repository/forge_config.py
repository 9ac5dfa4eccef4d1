"""Edit `conda-forge.yml`, preserving its other settings, comments and formatting.

Each public function takes the text of the file and returns the new text. `root` is the root of the
feedstock, and is used only in error messages.
"""

import io
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from toolkit.core.errors import InputError
from toolkit.feedstock.repository.layout import BUILD_TOOLS, FORGE_CONFIG_FILE
from toolkit.feedstock.repository.text_files import (
    ensure_list,
    get_section,
    normalize_text,
    parse_yaml_mapping,
)
from toolkit.model.variant import ONEDNN_PACKAGE

# The section and value that enable a platform. linux-64, osx-64 and win-64 are on by default.
_OPT_IN_PLATFORMS = {
    "linux_aarch64": ("provider", "default"),
    "linux_ppc64le": ("build_platform", "linux_64"),
    "osx_arm64": ("provider", "default"),
}
# For a new feedstock on conda-forge. With `repo_name`, the checkout can have any directory name.
PUBLIC_SETTINGS = {
    "conda_forge_output_validation": True,
    "github": {"repo_name": f"{ONEDNN_PACKAGE}-feedstock"},
}
_STORE_ARTIFACTS_KEY = "store_build_artifacts"


def configure_build(
    text: str,
    recipe_format: str,
    platforms: Collection[str],
    extra_settings: Mapping[str, Any],
    root: Path,
) -> str:
    """Select the build tool for `recipe_format`, enable `platforms`, and add `extra_settings`."""
    config = _parse_config(text, root)
    updates: dict[str, Any] = {} if "test" in config else {"test": "native_and_emulated"}
    uses_rattler = config.get("conda_build_tool") == BUILD_TOOLS["rattler"]
    if uses_rattler != (recipe_format == "rattler"):
        updates["conda_build_tool"] = BUILD_TOOLS[recipe_format]
    enabled_platforms = get_section(config, "provider") | get_section(config, "build_platform")
    for name, (section, value) in _OPT_IN_PLATFORMS.items():
        if name.replace("_", "-") in platforms and name not in enabled_platforms:
            updates.setdefault(section, {})[name] = value
    _merge_settings(updates, extra_settings)
    return _update_config(text, dict(sorted(updates.items())), root)


def configure_publishing(
    text: str, upload_secrets: Collection[str], root: Path, *, has_workflow_settings: bool
) -> str:
    """Store each job's packages as artifacts, and remove `upload_secrets` from the builds.

    `has_workflow_settings` says whether conda-smithy is new enough to have that section.
    """
    config = _parse_config(text, root)
    secrets = ensure_list(config.get("secrets"))
    for name in set(upload_secrets) & set(map(str, secrets)):
        secrets.remove(name)
    if has_workflow_settings:  # each version of conda-smithy rejects the key in the other section
        get_section(config, "github_actions").pop(_STORE_ARTIFACTS_KEY, None)
    section = "workflow_settings" if has_workflow_settings else "github_actions"
    updates = {section: {_STORE_ARTIFACTS_KEY: True}}
    return _update_config(_serialize_config(config, text, root), updates, root)


def set_default_azure_build_id(text: str, build_id: str, root: Path) -> str:
    if get_section(_parse_config(text, root), "azure").get("build_id") is not None:
        return text
    value = int(build_id) if build_id.isdigit() else build_id
    return _update_config(text, {"azure": {"build_id": value}}, root)


def _update_config(text: str, updates: Mapping[str, Any], root: Path) -> str:
    config = _parse_config(text, root)
    try:
        _merge_settings(config, updates)
    except TypeError as error:
        raise InputError(f"{root / FORGE_CONFIG_FILE}: {error}") from None
    return _serialize_config(config, text, root)


def _serialize_config(config: dict[str, Any], original_text: str, root: Path) -> str:
    """Serialize `config` in the style of `original_text`, from which it was parsed."""
    original_config = _parse_config(original_text, root)
    if config == original_config:
        return original_text
    output = io.StringIO()
    if not original_config:  # the parser drops the comments of an otherwise empty file
        output.writelines(re.findall(r"^#.*\n", f"{normalize_text(original_text)}\n", re.M))
    _create_parser(original_text).dump(config, output)
    return output.getvalue().replace("\n", "\r\n" if "\r\n" in original_text else "\n")


def _merge_settings(config: dict[str, Any], updates: Mapping[str, Any]) -> None:
    """Merge recursively, and extend lists. Raise `TypeError` if a value has another type."""
    for key, value in updates.items():
        if not isinstance(value, dict | list):
            config[key] = value
            continue
        if config.get(key) is None:
            config[key] = type(value)()
        if not isinstance(config[key], type(value)):
            raise TypeError(f"{key} must be a {'list' if isinstance(value, list) else 'mapping'}.")
        if isinstance(value, dict):
            _merge_settings(config[key], value)
        else:
            config[key].extend([item for item in value if item not in config[key]])


def _parse_config(text: str, root: Path) -> dict[str, Any]:
    return parse_yaml_mapping(normalize_text(text), root / FORGE_CONFIG_FILE, _create_parser(text))


def _create_parser(text: str) -> YAML:
    """Return a round-trip parser that indents lists if `text` does."""
    parser = YAML()
    parser.preserve_quotes = True
    parser.width = 4096
    if re.search(r"^( *)\S.*:\s*\n\1 +- ", text, re.M):
        parser.indent(mapping=2, sequence=4, offset=2)
    return parser
