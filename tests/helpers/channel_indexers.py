"""Real conda-index, and a reader of every index format that shares no code with the toolkit."""

import bz2
import contextlib
import json
import re
import subprocess

import msgpack
import zstandard

from toolkit.conda import tools
from toolkit.core.context import Context

ALL_FORMATS = "--bz2", "--zst", "--run-exports", "--current-repodata", "--channeldata"
SUBDIRS = "linux-64", "noarch"
_JSON_NAMES = "repodata", "current_repodata", "repodata_from_packages", "run_exports"
_DECOMPRESSORS = {
    "": bytes,
    ".bz2": bz2.decompress,
    ".zst": lambda data: zstandard.ZstdDecompressor().stream_reader(data).read(),
}
_INDEXER_SCRIPT = """
import contextlib, json, sys
from conda_index.cli import cli
for line in sys.stdin:
    with contextlib.redirect_stdout(sys.stderr):
        cli(json.loads(line))
    print("done", flush=True)
"""


@contextlib.contextmanager
def start_conda_index():
    """Yield `run_indexer(channel, *flags)`. One process serves all calls, to save start-up."""
    conda_build = tools.ensure_executable(Context(), "conda-build")
    command = [conda_build.with_name("python"), "-c", _INDEXER_SCRIPT]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        command, text=True, env=tools.get_subprocess_env(Context(), conda_build), **pipes
    ) as process:

        def run_indexer(channel, *flags):
            args = [str(channel), "--threads=1", "--no-rss", *flags]
            print(json.dumps(args), file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"

        yield run_indexer


def list_files_by_format(store, subdir="linux-64"):
    """Return the package files that each existing index of `subdir` lists, by index file name."""
    documents = {}
    for name in _JSON_NAMES:
        for suffix, decompress in _DECOMPRESSORS.items():
            if data := store.read(f"{subdir}/{name}.json{suffix}"):
                documents[f"{name}.json{suffix}"] = [json.loads(decompress(data))]
    for name in "repodata_shards.msgpack.zst", "repodata_shards_from_packages.msgpack.zst":
        if data := store.read(f"{subdir}/{name}"):
            keys = (
                f"{digest.hex()}.msgpack.zst" for digest in _unpack_shard(data)["shards"].values()
            )
            documents[name] = [
                _unpack_shard(store.read(f"{subdir}/{key}") or store.read(f"{subdir}/shards/{key}"))
                for key in keys
            ]
    return {name: set().union(*map(_list_files, parts)) for name, parts in documents.items()}


def list_available_wheels(store):
    """Return the file names of the wheels that are indexed and not yanked."""
    root_page = (store.read("simple/index.html") or b"").decode()
    projects = re.findall(r'href="(.*?)/"', root_page)
    pages = (store.read(f"simple/{project}/index.html") for project in projects)
    links = (link for page in pages for link in re.findall(r"<a (.*?)>(.*?)</a>", page.decode()))
    return {name for attributes, name in links if "data-yanked" not in attributes}


def _unpack_shard(data):
    return msgpack.unpackb(_DECOMPRESSORS[".zst"](data))


def _list_files(document):
    files = {*document.get("packages", ()), *document.get("packages.conda", ())}
    v3_sections = document.get("v3", {}).items()
    return files | {f"{stem}.{extension}" for extension, stems in v3_sections for stem in stems}
