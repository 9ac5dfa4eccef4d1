"""Read conda's and mamba's configuration with conda's search path, merge rules and types."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError
from toolkit.core.filesystem import read_text


@dataclass(frozen=True)
class _Parameter:
    value_type: type  # str for any scalar
    aliases: tuple[str, ...] = ()
    item_type: type = str  # of a list's items or a mapping's values
    delimiter: str = ","  # between list items in an environment variable


_PARAMETERS = {
    "allowlist_channels": _Parameter(list, ("whitelist_channels",)),
    "channel_alias": _Parameter(str),
    "channels": _Parameter(list, ("channel",)),
    "client_ssl_cert": _Parameter(str, ("client_cert",)),
    "client_ssl_cert_key": _Parameter(str, ("client_cert_key",)),
    "custom_channels": _Parameter(dict),
    "custom_multichannels": _Parameter(dict, item_type=list),
    "default_channels": _Parameter(list),
    "denylist_channels": _Parameter(list),
    "mirrored_channels": _Parameter(dict, item_type=list),  # only mamba reads it
    "offline": _Parameter(str),
    "override_virtual_packages": _Parameter(dict, ("virtual_packages",)),
    "pinned_packages": _Parameter(list, delimiter="&"),
    "proxy_servers": _Parameter(dict),
    "ssl_verify": _Parameter(str, ("verify_ssl",)),
}
_TYPE_NAMES: dict[type, str] = {str: "a single value", list: "a list", dict: "a mapping"}
_CONDARC_NAMES = (".condarc", "condarc", "condarc.d")
_MAMBARC_NAMES = (".mambarc", "mambarc", "mambarc.d")
_YAML_SUFFIXES = (".yml", ".yaml")
_TRUE_VALUES = ("true", "yes", "on", "y")
_FALSE_VALUES = ("false", "no", "off", "n", "non", "none")


@dataclass(frozen=True)
class _Node:
    """A scalar, or a list or dict of nodes, with its comment: `#!final`, `#!top` or `#!bottom`."""

    value: Any
    marker: str = ""


def load_conda_config(target_prefix: Path | None = None) -> dict[str, Any]:
    """Return each parameter that is set, as a str, None, list or dict. `$NAME` is not expanded.

    As in conda, the files of `target_prefix` replace those of the active environment.
    """
    paths = dict.fromkeys(_find_config_files(target_prefix))
    sources = [*map(_read_file, paths), _read_variables("MAMBA_"), _read_variables("CONDA_")]
    matches = {name: [nodes[name] for nodes in sources if name in nodes] for name in _PARAMETERS}
    return {name: _merge_nodes(nodes) for name, nodes in matches.items() if nodes}


def parse_boolean(value: str) -> bool | None:
    """Return the boolean that conda reads in `value`, or None for any other text."""
    normalized = value.strip().lower()
    if normalized.replace(".", "", 1).isdecimal():
        return bool(float(normalized))
    return normalized in _TRUE_VALUES if normalized in _TRUE_VALUES + _FALSE_VALUES else None


def _find_config_files(target_prefix: Path | None) -> Iterator[Path]:
    """Yield the files in ascending order of precedence."""
    get_variable = os.environ.get
    config_home = get_variable("XDG_CONFIG_HOME")
    root_prefixes = find_conda_root(), get_variable("MAMBA_ROOT_PREFIX")
    prefix_names = (*_CONDARC_NAMES, ".mambarc")
    search_path = [
        *_join_paths(["/etc/conda", "/var/lib/conda", *root_prefixes], prefix_names),
        *_join_paths(
            [config_home and f"{config_home}/conda", "~/.config/conda", "~/.conda"], _CONDARC_NAMES
        ),
        "~/.condarc",
        *_join_paths([f"{config_home or '~/.config'}/mamba", "~/.mamba"], _MAMBARC_NAMES),
        "~/.mambarc",
        *_join_paths([target_prefix or get_variable("CONDA_PREFIX")], prefix_names),
        get_variable("CONDARC"),
        get_variable("MAMBARC"),
    ]
    # Unlike Path's methods, os.path's return False below a directory that cannot be searched.
    for entry in filter(None, search_path):
        path = Path(os.path.expanduser(entry))  # noqa: PTH111
        if os.path.isdir(path):  # noqa: PTH112
            files = sorted(file for file in path.glob("*") if file.suffix in _YAML_SUFFIXES)
            yield from filter(os.path.isfile, files)
        elif path.name in _CONDARC_NAMES + _MAMBARC_NAMES or path.suffix in _YAML_SUFFIXES:
            yield from filter(os.path.isfile, [path])


def find_conda_root() -> str | Path | None:
    """Return the root prefix of the user's conda installation, if there is one."""
    if root_prefix := os.environ.get("CONDA_ROOT"):
        return root_prefix
    executable = os.environ.get("CONDA_EXE") or shutil.which("conda")
    return Path(executable).resolve().parent.parent if executable else None


def _join_paths(directories: Sequence[str | Path | None], names: Sequence[str]) -> list[str]:
    return [f"{directory}/{name}" for directory in directories if directory for name in names]


def _read_variables(name_prefix: str) -> dict[str, _Node]:
    """Return the parameters set by environment variables. An empty variable sets nothing."""
    variables = {
        name.removeprefix(name_prefix).lower(): value
        for name, value in os.environ.items()
        if name.startswith(name_prefix) and value.strip()
    }
    nodes = {}
    for name, key in _match_keys(variables, f"the {name_prefix}* environment variables"):
        parameter = _PARAMETERS[name]
        if parameter.value_type is list:
            items = map(str.strip, variables[key].split(parameter.delimiter))
            nodes[name] = _Node([_Node(item) for item in items if item])
        elif parameter.value_type is str:
            nodes[name] = _Node(variables[key].partition("!important")[0].strip())
    return nodes


def _read_file(path: Path) -> dict[str, _Node]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        document = YAML(typ="rt").load(read_text(path)) or {}  # round-trip mode keeps the markers
    except (YAMLError, ValueError, RecursionError) as error:
        # The parser's message quotes the line, which may contain a password.
        mark = getattr(error, "problem_mark", None)
        position = f" (line {mark.line + 1})" if mark else ""
        raise InputError(f"{path} is not valid YAML{position}.") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} must contain lines of the form key: value.")
    return {
        name: _parse_node(
            document,
            key,
            (_PARAMETERS[name].value_type, _PARAMETERS[name].item_type),
            f"{path}: {key}",
        )
        for name, key in _match_keys(document, str(path))
        if document[key] is not None or _PARAMETERS[name].value_type is str
    }


def _match_keys(source: dict[str, Any], source_name: str) -> Iterator[tuple[str, str]]:
    """Yield each parameter that `source` sets, and the name or alias under which it does."""
    for name, parameter in _PARAMETERS.items():
        keys = [key for key in (name, *parameter.aliases) if key in source]
        if len(keys) > 1:
            raise InputError(f"{' and '.join(keys)} are both set in {source_name}. Remove one.")
        if keys:
            yield name, keys[0]


def _parse_node(container: Any, key: Any, types: Sequence[type], label: str) -> _Node:
    """Parse `container[key]`. `types` are the expected types at each depth, and then str."""
    value, marker = container[key], _get_marker(container, key)
    expected_type, *item_types = types or [str]
    if value is None:
        return _Node(None if expected_type is str else expected_type(), marker)
    actual_type = next((base for base in (list, dict) if isinstance(value, base)), str)
    if expected_type is not actual_type:
        raise InputError(
            f"{label} must be {_TYPE_NAMES[expected_type]}, got {_TYPE_NAMES[actual_type]}."
        )
    if expected_type is str:
        return _Node(str(value).strip(), marker)
    keys = value if expected_type is dict else range(len(value))
    items = {
        str(item_key): _parse_node(value, item_key, item_types, f"{label}: each entry")
        for item_key in keys
    }
    return _Node(items if expected_type is dict else list(items.values()), marker)


def _get_marker(container: Any, key: Any) -> str:
    """Return `final` if the comment after `container[key]` is `#!final`, and so on."""
    comments = container.ca.items.get(key) or [None] * 3
    comment = comments[2 if isinstance(container, dict) else 0]
    return str(comment.value).strip().partition("\n")[0].strip().strip("#!") if comment else ""


def _merge_nodes(nodes: Sequence[_Node]) -> Any:
    """Merge one parameter's values, given in ascending order of precedence."""
    final_index = next((i for i, node in enumerate(nodes) if node.marker == "final"), len(nodes))
    values = [node.value for node in nodes[: final_index + 1]]
    if isinstance(values[-1], dict):
        return _merge_mappings(values)
    return _merge_lists(values) if isinstance(values[-1], list) else values[-1]


def _merge_mappings(mappings: Sequence[dict[str, _Node]]) -> dict[str, Any]:
    merged = {}
    for key in dict.fromkeys(key for mapping in mappings for key in mapping):
        nodes = [mapping[key] for mapping in mappings if key in mapping]
        merged[key] = _merge_nodes([node for node in nodes if node.marker == "final"] or nodes)
    return merged


def _merge_lists(lists: Sequence[list[_Node]]) -> list[str]:
    """Concatenate without duplicates, highest precedence first, and then apply the markers."""
    ascending = [node for nodes in lists for node in nodes]
    descending = [node for nodes in reversed(lists) for node in nodes]
    top = [node.value for node in ascending if node.marker == "top"]
    bottom = [node.value for node in descending if node.marker == "bottom"]
    ordered = dict.fromkeys(top + [node.value for node in descending])
    for value in bottom:
        ordered[value] = ordered.pop(value)
    return [value for value in ordered if value]
