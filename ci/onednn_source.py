"""Print the path of a oneDNN source for the tests and benchmarks, downloading it if necessary.

Usage: onednn_source.py [3.7.2|2.6.3]. It uses the first of these that is available:
$ONEDNN_SOURCE (for 2.6.3, $ONEDNN_2_SOURCE), Debian's source package, and upstream's archive.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

from toolkit.artifacts.source import get_source_directory
from toolkit.core.cache import ensure_cache_entry
from toolkit.core.context import Context
from toolkit.core.filesystem import compute_sha256
from toolkit.model.release import get_upstream_release


class DebianSource(NamedTuple):
    suite: str
    package: str
    archive_name: str
    sha256: str
    override_variable: str


SOURCES = {
    # Debian removes the bundled gtest and spdlog, so this hash differs from upstream's.
    "3.7.2": DebianSource(
        "trixie",
        "onednn=3.7.2+ds-2",
        "onednn_3.7.2+ds.orig.tar.xz",
        "0cc51ca26c1af6a2bb1e71e378e7046f3ceb3e71791ee9d4e246d50f904a6ea6",
        "ONEDNN_SOURCE",
    ),
    "2.6.3": DebianSource(
        "bookworm",
        "onednn=2.6.3-1",
        "onednn_2.6.3.orig.tar.gz",
        "fd47d2470000b5015f6e34134f799683050f81cbc04f53a3b0d323df1bb900bc",
        "ONEDNN_2_SOURCE",
    ),
}


def run_apt(*args, cwd=None):
    command = ["apt-get", *args]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True).stdout


def find_debian_mirror():
    """Return the URL of the mirror that the host's apt already uses."""
    for url in run_apt("indextargets", "--no-release-info", "--format", "$(REPO_URI)").split():
        if url.rstrip("/").endswith("/debian"):
            return url
    raise LookupError("apt has no Debian mirror")


def download_from_debian(source, output_directory):
    with tempfile.TemporaryDirectory() as temp_directory:
        state_directory = Path(temp_directory)
        sources_list = state_directory / "partial" / "sources.list"
        sources_list.parent.mkdir()
        # The host may not have this suite's key. The pinned hash authenticates the archive.
        sources_list.write_text(
            f"deb-src [trusted=yes] {find_debian_mirror()} {source.suite} main\n"
        )
        options = [
            f"-oDir::Etc::SourceList={sources_list}",
            f"-oDir::Etc::SourceParts={state_directory}/none",
            f"-oDir::State::Lists={state_directory}",
            f"-oDir::Cache={state_directory}",
            "-oAPT::Get::List-Cleanup=false",
        ]
        run_apt(*options, "update")
        run_apt(*options, "source", "--download-only", source.package, cwd=state_directory)
        archive_path = state_directory / source.archive_name
        if (sha256 := compute_sha256(archive_path)) != source.sha256:
            sys.exit(f"{source.archive_name} has the sha256 {sha256}, expected {source.sha256}")
        shutil.move(archive_path, output_directory)


def find_source(version="3.7.2"):
    source = SOURCES[version]
    if override := os.environ.get(source.override_variable):
        return Path(override).resolve()
    with Context() as context:
        try:
            download = partial(download_from_debian, source)
            directory = ensure_cache_entry(context, "debian", source.sha256[:12], download)
            return directory / source.archive_name
        except (OSError, LookupError, subprocess.CalledProcessError) as error:
            print(f"Debian's source is not available ({error}); trying upstream", file=sys.stderr)
            return get_source_directory(context, get_upstream_release(version))


if __name__ == "__main__":
    print(find_source(*sys.argv[1:]))
