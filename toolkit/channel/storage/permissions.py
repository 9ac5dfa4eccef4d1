"""Give a new file the permissions of its channel, regardless of the writer's umask."""

import contextlib
import os
import stat
from pathlib import Path

_FILE_MODE_MASK = 0o664  # a file inherits no execute bit, and no write bit for others


def copy_channel_permissions(path: Path, final_path: Path, channel_root: Path) -> None:
    """Set the mode and group of `path`, which will be renamed to `final_path`.

    A file inherits from the file that it replaces, or else from the nearest index. A directory
    inherits from its parent. In a channel that has no index yet, both get the parent directory's
    permissions in addition to those that the umask allows.
    """
    index_paths = (
        final_path.parent / "repodata.json",
        channel_root / "noarch/repodata.json",
        channel_root / "simple/index.html",
    )
    index_path = next(filter(Path.exists, index_paths), None)
    if final_path != path and final_path.is_file():
        reference = final_path.stat()
        mode = reference.st_mode
    elif path.is_dir():
        reference = final_path.parent.stat()
        mode = reference.st_mode if index_path else reference.st_mode | path.stat().st_mode
    elif index_path:
        reference = index_path.stat()
        mode = (reference.st_mode & _FILE_MODE_MASK) | stat.S_IWUSR
    else:
        reference = final_path.parent.stat()
        mode = (reference.st_mode & _FILE_MODE_MASK) | path.stat().st_mode
    with contextlib.suppress(OSError):  # only a member of the group may assign a file to it
        os.chown(path, -1, reference.st_gid)
    with contextlib.suppress(PermissionError):  # some mounts have one fixed mode
        path.chmod(stat.S_IMODE(mode))
