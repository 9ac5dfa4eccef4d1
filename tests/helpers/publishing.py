"""Publish stub packages, and inspect the result."""

import contextlib
import json

from helpers.channel_indexers import list_files_by_format
from helpers.commands import run_toolkit
from helpers.sample_channels import create_wheel, open_channel_store
from toolkit import api
from toolkit.channel.promote import SourceChannels
from toolkit.channel.publish.collector import collect_files
from toolkit.channel.publish.pipeline import open_target
from toolkit.core.context import Context
from toolkit.core.location import Location

REPODATA_KEY = "linux-64/repodata.json"

# A spec for the fixture `release_files`, and the files that it yanks.
GOMP_BUILD_1_SPEC = "onednn=3.7.2=gomp_*_1"
GOMP_BUILD_1_PACKAGES = {
    f"linux-64/{name}-3.7.2-gomp_noblas_h0_1.conda"
    for name in ("libonednn", "onednn", "onednn-cpu-omp")
}
GOMP_BUILD_1_WHEELS = {
    "simple/kit/kit-3.7.2.post1-py3-none-any.whl",
    "simple/kit-gomp-noblas/kit_gomp_noblas-3.7.2.post1-py3-none-any.whl",
}
GOMP_BUILD_1_FILES = GOMP_BUILD_1_PACKAGES | GOMP_BUILD_1_WHEELS

# The files of the fixture `base_channel`, and a dependent of them.
BASE_1, BASE_2, APP = "base-1.0-0.conda", "base-2.0-0.conda", "app-1.0-0.conda"

# The available files of the fixture `signed_staging`, and the patch in its index.
STAGED_PACKAGE, STAGED_WHEEL = "linux-64/a-1.0-0.conda", "simple/a/a-1.0-py3-none-any.whl"
STAGED_SIGNATURES = f"{STAGED_PACKAGE}.sigstore.json", f"{STAGED_WHEEL}.asc"
STAGED_PATCH = {"depends": ["zlib <2"], "track_features": "slow"}


def run_publish(target, *args, exit_code=0):
    return run_toolkit("publish", *args, "--to", target, "--no-consumers", exit_code=exit_code)


def publish_paths(target, *paths):
    """Publish through the API, and assert that the files pass `verify`."""
    result = api.publish(paths, to=str(target), no_consumers=True)
    assert result.ok, result.verify
    return result


def plan_publish(location, *paths):
    """Return the target at `location`, and the steps that would publish `paths` to it."""
    context = Context()
    target = open_target(context, Location(location))
    return target, target.plan_steps(
        collect_files(paths, SourceChannels(context), target.repodata_cache)
    )


def publish_unverified(location, *paths):
    """Publish without `verify`, which rejects a oneDNN package that has no library."""
    target, steps = plan_publish(location, *paths)
    target.execute_steps(steps)


def create_kit_wheels(directory):
    """Write a variant's wheel and the metapackage that pins it, and return `directory`."""
    create_wheel(directory, "kit", "3.7.2", fields=["Requires-Dist: kit-gomp-noblas==3.7.2"])
    create_wheel(directory, "kit-gomp-noblas", "3.7.2")
    return directory


def get_actions(result):
    """Return the action for each file in the output of `publish --json`, by file name."""
    return {file["key"].rpartition("/")[2]: file["action"] for file in result.json["files"]}


def list_yanked_keys(location):
    listing = api.channel_list(location)
    return {entry["key"] for entry in listing.builds + listing.wheels if entry["withdrawn"]}


def list_available_files(location):
    """Return the file names that `linux-64/repodata.json` lists."""
    return list_files_by_format(open_channel_store(location)).get("repodata.json", set())


def read_repodata(channel_directory, file_name="repodata.json"):
    return json.loads((channel_directory / "linux-64" / file_name).read_text())


@contextlib.contextmanager
def edit_repodata(channel_directory):
    """Yield the parsed `linux-64/repodata.json`, and write it back afterwards."""
    repodata = read_repodata(channel_directory)
    yield repodata
    (channel_directory / REPODATA_KEY).write_text(json.dumps(repodata))


@contextlib.contextmanager
def run_before_write(monkeypatch, store_class, should_run, function):
    """Call `function` just before the first write whose key `should_run` accepts.

    Yield a list that is empty once `function` has been called.
    """
    original_put, pending_functions = store_class.put, [function]

    def put_after_function(self, key, content, etag):
        if pending_functions and should_run(key):
            pending_functions.pop()()
        return original_put(self, key, content, etag)

    with monkeypatch.context() as patch:
        patch.setattr(store_class, "put", put_after_function)
        yield pending_functions


def find_onednn_packages(channel_directory, *variants):
    """Return the path of each variant's `onednn` package."""
    patterns = (f"linux-64/onednn-[0-9]*-{variant}_*" for variant in variants)
    return [next(channel_directory.glob(pattern)) for pattern in patterns]
