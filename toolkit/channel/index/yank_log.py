"""Back up the yanks of `repodata.json`, which another indexer would regenerate without them.

There are two copies. conda-index applies `remove` in `patch_instructions.json`, unless it replaces
that file. No indexer writes `withdrawn.json`, so `update_repodata` can always recover from it.
"""

from collections.abc import Callable, Collection

from toolkit.channel.index.patches import update_patch_instructions
from toolkit.channel.index.repodata import (
    YANK_LOG_FILE,
    YANK_TABLE_KEY,
    Repodata,
    get_entries,
    parse_file_name,
    read_yank_log,
    serialize_repodata,
)
from toolkit.channel.storage.base import ChannelStore


def sync_yank_log(
    store: ChannelStore,
    subdir: str,
    read_repodata: Callable[[], Repodata],
    unyanked_names: Collection[str],
) -> None:
    """Copy the current yanks to both files, and drop available `unyanked_names` from `remove`.

    The patch instructions are written first, because the old log tells which of the names in
    `remove` the toolkit has added.
    """
    managed_names = {*unyanked_names, *read_yank_log(store, subdir)}

    def update_removals(instructions: Repodata) -> None:
        repodata = read_repodata()
        available_names = managed_names & get_entries(repodata).keys()
        available_builds = set(map(parse_file_name, available_names))
        old_names = instructions.get("remove", [])
        retained_names = [n for n in old_names if parse_file_name(n) not in available_builds]
        new_names = list(dict.fromkeys([*retained_names, *repodata.get(YANK_TABLE_KEY, ())]))
        if new_names != old_names:
            instructions["remove"] = new_names

    def serialize_log(old_data: bytes | None) -> bytes | None:
        yank_table = read_repodata().get(YANK_TABLE_KEY, {})
        return serialize_repodata({YANK_TABLE_KEY: yank_table}) if yank_table or old_data else None

    update_patch_instructions(store, subdir, update_removals)
    store.update(f"{subdir}/{YANK_LOG_FILE}", serialize_log)
