"""Packages with arbitrary files, a snapshot of an environment, and a server with a body hook."""

import contextlib
import hashlib
import http.server
import io
import json
import tarfile

from helpers.http_servers import serve_handler


def write_package_with_files(channel, name, version, files, **index_fields):
    """Write a `.tar.bz2` package. `files` maps a path to bytes, or to a symlink's target as str."""
    defaults = {"build": "0", "build_number": 0, "depends": [], "subdir": "linux-64"}
    index = {"name": name, "version": version} | defaults | index_fields
    path_entries = [_create_path_entry(path, content) for path, content in files.items()]
    metadata_files = {
        "info/index.json": json.dumps(index).encode(),
        "info/paths.json": json.dumps({"paths": path_entries, "paths_version": 1}).encode(),
    }
    archive_path = channel / index["subdir"] / f"{name}-{version}-{index['build']}.tar.bz2"
    archive_path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive_path, "w:bz2") as archive:
        for path, content in (metadata_files | files).items():
            member = tarfile.TarInfo(path)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                archive.addfile(member)
            else:
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return archive_path


def _create_path_entry(path, content):
    if isinstance(content, str):
        return {"_path": path, "path_type": "softlink"}
    entry = {"_path": path, "path_type": "hardlink", "sha256": hashlib.sha256(content).hexdigest()}
    entry["size_in_bytes"] = len(content)  # micromamba requires it
    if b"/placeholder" in content:
        entry |= {"prefix_placeholder": "/placeholder", "file_mode": "text"}
    return entry


def read_tree(root):
    """Map each relative path under `root` to a file's bytes, a symlink's target, or None.

    Return None if `root` does not exist.
    """
    if not root.exists():
        return None
    contents = {}
    for path in root.rglob("*"):
        if path.is_symlink():
            content = str(path.readlink())
        else:
            content = path.read_bytes() if path.is_file() else None
        contents[str(path.relative_to(root))] = content
    return contents


@contextlib.contextmanager
def serve_with_body_hook(directory, path_fragment=None, send_body=None):
    """Serve `directory`. `send_body(body, write)` sends a body whose path has `path_fragment`."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def copyfile(self, source, output):
            if path_fragment and path_fragment in self.path:
                send_body(source.read(), output.write)
            else:
                output.write(source.read())

    with serve_handler(Handler, directory=directory) as url:
        yield url
