"""A subdir's `patch_instructions.json`, interpreted as conda-index interprets it."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from toolkit.channel.index.repodata import (
    Entry,
    Repodata,
    get_section,
    parse_repodata,
    split_extension,
)
from toolkit.channel.storage.base import ChannelReader, ChannelStore

_PATCH_FILE = "patch_instructions.json"


class PatchInstructions:
    """The instructions for a `.tar.bz2` file also apply to the `.conda` file of the same build."""

    def __init__(self, document: Repodata) -> None:
        self._document = document
        self._removed_names = set(document.get("remove", ()))
        self._revoked_names = set(document.get("revoke", ()))

    def is_removed(self, file_name: str) -> bool:
        return not self._removed_names.isdisjoint(_list_applicable_names(file_name))

    def get_patched_fields(self, file_name: str) -> Entry:
        fields: Entry = {}
        for name in _list_applicable_names(file_name):
            fields |= self._document.get(get_section(name), {}).get(name, {})
        return fields

    def apply(self, file_name: str, entry: Mapping[str, Any]) -> Entry:
        """Return a patched copy of `entry`, without the fields whose value is None."""
        patched = {**entry, **self.get_patched_fields(file_name)}
        if not self._revoked_names.isdisjoint(_list_applicable_names(file_name)):
            depends = dict.fromkeys([*(patched.get("depends") or ()), "package_has_been_revoked"])
            patched |= {"revoked": True, "depends": list(depends)}
        return {key: value for key, value in patched.items() if value is not None}


def read_patch_instructions(reader: ChannelReader, subdir: str) -> PatchInstructions:
    data = reader.read(f"{subdir}/{_PATCH_FILE}")
    return PatchInstructions(parse_repodata(data, reader, subdir, _PATCH_FILE))


def update_patch_instructions(
    store: ChannelStore, subdir: str, modify: Callable[[Repodata], None]
) -> None:
    """Apply `modify` to the subdir's patch instructions in one conditional write."""

    def transform_file(old_data: bytes | None) -> bytes | None:
        document = parse_repodata(old_data, store, subdir, _PATCH_FILE)
        modify(document)
        if document == parse_repodata(old_data, store, subdir, _PATCH_FILE):
            return None
        return json.dumps({"patch_instructions_version": 1} | document, indent=2).encode() + b"\n"

    store.update(f"{subdir}/{_PATCH_FILE}", transform_file)


def _list_applicable_names(file_name: str) -> list[str]:
    return [f"{split_extension(file_name)[0]}.tar.bz2", file_name]
