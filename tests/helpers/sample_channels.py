"""Create tiny conda packages, wheels and channels, and inspect channels and environments."""

import asyncio
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

import zstandard
from rattler.index import index_fs

from toolkit.channel.index import simple
from toolkit.channel.storage import open_store
from toolkit.core.context import Context
from toolkit.core.location import Location
from toolkit.model.blas import NOBLAS
from toolkit.model.runtimes import GOMP, IOMP5, LIBOMP
from toolkit.model.variant import Variant


def create_package(
    channel, name, version="1.0", build="0", *, data=b"", about=None, suffix=".conda", **fields
):
    """Write a conda package with one file to its subdir of `channel`, and return its path.

    `data` is appended to that file, and `fields` are added to `index.json`.
    """
    stem = f"{name}-{version}-{build}"
    index_json = {
        "name": name,
        "version": version,
        "build": build,
        "build_number": 0,
        "depends": [],
        "subdir": "linux-64",
        "license": "MIT",
    } | fields
    member_path, content = f"share/{name}.txt", stem.encode() + data
    paths_entry = {
        "_path": member_path,
        "path_type": "hardlink",
        "sha256": compute_sha256(content),
        "size_in_bytes": len(content),
    }
    documents = {
        "info/index.json": index_json,
        "info/about.json": about or {},
        "info/paths.json": {"paths": [paths_entry], "paths_version": 1},
    }
    info_files = {path: json.dumps(document).encode() for path, document in documents.items()}
    package_path = channel / index_json["subdir"] / (stem + suffix)
    package_path.parent.mkdir(parents=True, exist_ok=True)
    if suffix == ".tar.bz2":
        package_path.write_bytes(_create_tar(info_files | {member_path: content}, "w:bz2"))
        return package_path
    members = {
        "metadata.json": '{"conda_pkg_format_version": 2}',
        f"pkg-{stem}.tar.zst": zstandard.compress(_create_tar({member_path: content})),
        f"info-{stem}.tar.zst": zstandard.compress(_create_tar(info_files)),
    }
    return _write_zip(package_path, members)


def create_wheel(directory, name, version="1.0", *, fields=(), data=""):
    """Write a wheel with one module, and return its path. `fields` are extra lines of METADATA."""
    module_name = name.replace("-", "_")
    dist_info = f"{module_name}-{version}.dist-info"
    metadata_lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *fields]
    members = {
        f"{module_name}.py": f"DATA = {data!r}\n",
        f"{dist_info}/METADATA": "\n".join(metadata_lines) + "\n",
        f"{dist_info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record_path = f"{dist_info}/RECORD"
    members[record_path] = "".join(f"{path},,\n" for path in [*members, record_path])
    directory.mkdir(parents=True, exist_ok=True)
    return _write_zip(directory / f"{module_name}-{version}-py3-none-any.whl", members)


def create_mutex_packages(channel):
    """Write stubs of conda-forge's two builds of the mutex."""
    for build, number, runtime in ("20_gnu", 20, "libgomp"), ("7_kmp_llvm", 7, "llvm-openmp"):
        create_package(
            channel, "_openmp_mutex", "4.5", build, build_number=number, depends=[runtime]
        )


def create_private_channel(channel, runtimes=(GOMP, IOMP5, LIBOMP), version="3.7.2"):
    """Write and index packages that have the real variants' names and pins, and no library."""
    for runtime in runtimes:
        variant = Variant(runtime, NOBLAS)
        build, pins = f"{variant.name}_h0_0", variant.pins
        create_package(
            channel, "libonednn", version, build, depends=pins.depends, constrains=pins.constrains
        )
        create_package(
            channel,
            "onednn",
            version,
            build,
            depends=[f"libonednn {version} {build}"],
            constrains=runtime.extra_constraints,
        )
    if IOMP5 in runtimes:
        create_mutex_packages(channel)
        create_package(channel, "_openmp_mutex", "4.5", "0_intel", depends=["intel-openmp"])
        create_package(channel, "intel-openmp")
    return index_channel(channel)


def create_public_channel(channel):
    """Write and index a stub conda-forge, with newer versions of the managed packages."""
    create_mutex_packages(channel)
    for name in "libgomp", "llvm-openmp", "zlib":
        create_package(channel, name)
    for name in "onednn", "libonednn", "intel-openmp":
        create_package(channel, name, "9.0", "gomp_noblas_h0_0")
    create_package(channel, "libonednn", "3.7.2", "gomp_noblas_h0_0", data=b"public")
    create_package(channel, "zlib", "2.0")
    for name, old_version, new_version in ("pytorch", "2.6", "2.14"), ("solver", "1.0", "2.0"):
        create_package(channel, name, old_version, depends=["_openmp_mutex"])
        create_package(
            channel, name, new_version, depends=["_openmp_mutex * *_llvm", "llvm-openmp"]
        )
    return index_channel(channel)


def index_channel(channel, **options):
    """Index a directory with rattler-index, and return it."""
    asyncio.run(index_fs(channel, **{"write_zst": False, "write_shards": False} | options))
    return channel


def open_channel_store(location):
    """Return the store of a directory or an s3:// URL."""
    return open_store(Context(), Location(location))


def copy_channel(location, channel):
    """Copy the files of the directory `channel` to `location`, without running `publish`."""
    store = open_channel_store(location)
    for path in filter(Path.is_file, channel.rglob("*")):
        store.put(str(path.relative_to(channel)), path, None)


def list_indexed_keys(store):
    """Return the keys of the indexed files, and assert that each is stored with its hash."""
    hashes = {}
    for subdir in "noarch", "linux-64":
        repodata = json.loads(store.read(f"{subdir}/repodata.json") or "{}")
        entries = repodata.get("packages", {}) | repodata.get("packages.conda", {})
        hashes |= {f"{subdir}/{name}": entry["sha256"] for name, entry in entries.items()}
    for project in simple.parse_links(store.read("simple/index.html")):
        page = store.read_required(simple.get_page_key(project))
        for name, link in simple.parse_links(page).items():
            hashes[f"simple/{project}/{name}"] = link.sha256
            assert b"Name: " in store.read_required(f"simple/{project}/{name}.metadata")
    assert {key: store.compute_sha256(key) for key in hashes} == hashes
    return set(hashes)


def create_directory_snapshot(directory):
    """Return the content and modification time of every file under `directory`, by path."""
    paths = filter(Path.is_file, directory.rglob("*"))
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def read_installed_records(prefix):
    """Return the `conda-meta` record of each package in the environment, by package name."""
    records = (json.loads(path.read_text()) for path in (prefix / "conda-meta").glob("*.json"))
    return {record["name"]: record for record in records}


def compute_sha256(data):
    return hashlib.sha256(data).hexdigest()


def _create_tar(members, mode="w"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def _write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return path
