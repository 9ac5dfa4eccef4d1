"""Each undocumented behavior of py-rattler that the toolkit relies on.

If an upgrade of py-rattler fails a test here, change the code that the test's docstring names.
"""

import fcntl
import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
import rattler
from helpers.install_samples import read_tree, serve_with_body_hook, write_package_with_files
from helpers.sample_channels import create_package, index_channel
from rattler.package_streaming import download_and_extract

from toolkit.conda import package_cache, records
from toolkit.conda.channels import SparseIndex, get_channel_url
from toolkit.conda.coroutines import run_coroutine
from toolkit.conda.environments import install_records, link_records, solve_environment
from toolkit.conda.errors import InvalidMetadataError, raise_if_write_error
from toolkit.conda.gateway import RepodataGateway
from toolkit.conda.package_download import fetch_packages
from toolkit.conda.prefix_layout import CLOBBERS_DIRECTORY
from toolkit.conda.read_timeout import get_native_thread_cpu_times
from toolkit.network.pixi_config import list_config_paths


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("channel")
    for version in "1", "2":
        create_package(directory, "tool", version)
    create_package(directory, "tool", "3", track_features="prebuilt")
    for name in "first", "second":
        write_package_with_files(directory, name, "1", {"share/common": name.encode()})
    write_package_with_files(directory, "script", "1", {"bin/script": b"/placeholder/bin"})
    write_package_with_files(directory, "python", "3.12.0", {"bin/python": b""})
    noarch_fields = {"subdir": "noarch", "noarch": "python", "depends": ["python"]}
    write_package_with_files(
        directory, "pure", "1", {"site-packages/pure.py": b""}, **noarch_fields
    )
    return index_channel(directory)


def query_gateway(gateway, url, subdirs=("linux-64", "noarch")):
    """Return the sorted versions of `tool`."""
    results = run_coroutine(gateway.query([url], subdirs, ["tool"], recursive=False))
    return sorted(str(record.version) for result in results for record in result)


def create_gateway(cache_directory, cache_action="cache-or-fetch", client=None):
    config = rattler.SourceConfig(cache_action=cache_action)
    return rattler.Gateway(cache_directory, config, client=client or rattler.Client())


def test_cache_entry_lock_file_has_revision_and_sha256(context, channel, tmp_path):
    """`package_cache` reads and writes this format."""
    (record,) = solve_environment(context, ["tool 1.*"], [channel])
    link_records([record], tmp_path / "env", tmp_path / "env")  # py-rattler fills the cache
    cache_directory = package_cache.get_package_cache_directory()
    assert (cache_directory / "tool-1-0/info/paths.json").is_file()
    lock_content = (cache_directory / "tool-1-0.lock").read_bytes()
    assert 0 < int.from_bytes(lock_content[:8], "big") < 256
    assert lock_content[8:] == record.sha256
    assert package_cache.is_cached(record)


def test_installer_links_toolkit_cache_entry_without_download(context, channel, tmp_path):
    """`fetch_packages` is the only download."""
    channel_copy = shutil.copytree(channel, tmp_path / "channel")
    solution = solve_environment(context, ["tool 1.*"], [channel_copy])
    fetch_packages(context, solution)
    shutil.rmtree(channel_copy)
    link_records(solution, tmp_path / "env", tmp_path / "env")
    cached_file = package_cache.get_package_cache_directory() / "tool-1-0/share/tool.txt"
    assert (tmp_path / "env/share/tool.txt").samefile(cached_file)


def test_installer_waits_for_global_cache_lock(context, channel, tmp_path):
    """`package_cache` acquires this lock to replace an entry."""
    solution, prefix = solve_environment(context, ["tool"], [channel]), tmp_path / "env"
    lock_path = package_cache.get_package_cache_directory() / ".cache.lock"
    with ThreadPoolExecutor(1) as pool, lock_path.open("ab") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        future = pool.submit(link_records, solution, prefix, prefix)
        with pytest.raises(TimeoutError):
            future.result(timeout=0.5)
    future.result()
    assert (prefix / "share/tool.txt").exists()


def test_installer_writes_alternative_prefix_and_two_extra_files(context, channel, tmp_path):
    """`install.transaction` links into a staging area, and deletes the extra files."""
    solution = solve_environment(context, ["script"], [channel])
    link_records(solution, tmp_path / "staging", tmp_path / "env")
    contents = read_tree(tmp_path / "staging")
    assert contents["bin/script"] == f"{tmp_path}/env/bin".encode()
    assert {path for path, content in contents.items() if content is not None} == {
        "bin/script",
        "conda-meta/script-1-0.json",
        "conda-meta/history",
        "CACHEDIR.TAG",
    }


def test_empty_python_record_locates_site_packages_and_links_nothing(context, channel, tmp_path):
    """`install.transaction` stages a noarch package without staging Python."""
    solution, prefix = solve_environment(context, ["pure"], [channel]), tmp_path / "env"
    (python,) = (record for record in solution if record.name.normalized == "python")
    (prefix / "conda-meta").mkdir(parents=True)
    records.write_empty_prefix_record(python, prefix / "conda-meta/python-3.12.0-0.json")
    link_records(solution, prefix, prefix)
    assert (prefix / "lib/python3.12/site-packages/pure.py").exists()
    assert not (prefix / "bin/python").exists()


def test_clobbered_file_is_recorded_under_package_name(context, channel, tmp_path):
    """`install.package_changes` removes this prefix from a path."""
    prefix = tmp_path / "env"
    install_records(context, solve_environment(context, ["first", "second"], [channel]), prefix)
    record_paths = prefix.glob("conda-meta/*.json")
    paths = {path for file in record_paths for path in json.loads(file.read_bytes())["files"]}
    assert paths in (
        {"share/common", f"{CLOBBERS_DIRECTORY}/{name}/share/common"}
        for name in ("first", "second")
    )


def test_write_error_message_contains_errno(channel, tmp_path):
    """`raise_if_write_error` parses it."""
    archive_url = (channel / "linux-64/tool-1-0.conda").as_uri()
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=r"\(os error 20\)"):  # ENOTDIR
        run_coroutine(download_and_extract(rattler.Client(), archive_url, tmp_path / "file/out"))
    with pytest.raises(OSError, match="No space left"):
        raise_if_write_error(RuntimeError("failed (os error 28)"), tmp_path)


def test_source_order_is_strict_priority(context, channel, tmp_path):
    """`RepodataGateway.solve` ranks a sparse index by its position."""
    create_package(tmp_path / "other", "tool", "0.5")
    content = (index_channel(tmp_path / "other") / "linux-64/repodata.json").read_bytes()
    indexes = [SparseIndex((tmp_path / "other").as_uri(), "linux-64", content)]
    gateway, specs = RepodataGateway(context, [channel.as_uri()]), [rattler.MatchSpec("tool")]
    assert str(gateway.solve(specs, higher_priority=indexes)[0].version) == "0.5"
    assert str(gateway.solve(specs, lower_priority=indexes)[0].version) == "2"


def test_solver_prefers_locked_record_then_no_track_features(context, channel):
    """`install.variant_selection` locks installed packages, and overrides track_features."""
    gateway, specs = RepodataGateway(context, [channel.as_uri()]), [rattler.MatchSpec("tool")]
    locked_records = gateway.solve([rattler.MatchSpec("tool 1.*")])
    assert str(gateway.solve(specs, locked_records=locked_records)[0].version) == "1"
    assert str(gateway.solve(specs)[0].version) == "2"
    assert str(gateway.solve([rattler.MatchSpec("tool >=3")])[0].version) == "3"


def test_versions_sort_as_in_conda():
    """`VersionIndex` bisects on this order, where a pre-release of 1.2 is between 1.1 and 1.2."""
    versions = ["1.1", "1.2a1", "1.2rc1", "1.2", "1.2.1", "1.10", "1!0.1"]
    assert all(older < newer for older, newer in pairwise(map(records.Version, versions)))
    assert records.Version("1.2") == records.Version("1.2.0")


def test_wildcard_after_ordering_operator_is_inclusive():
    """`spec_patterns` removes the wildcard, because conda reads `>1.*` as `>1`."""
    spec = rattler.MatchSpec("tool >1.*")
    assert spec.matches(records.create_package_record("tool", "1", "0"))


def test_record_url_starts_with_channel_url(context, channel, tmp_path):
    """`PublicChannel.find_key` removes that prefix."""
    url = shutil.copytree(channel, tmp_path / "a b").as_uri()
    (record,) = solve_environment(context, ["tool"], [url])
    assert record.url == f"{get_channel_url(url)}linux-64/tool-2-0.conda"


def test_cache_only_gateway_raises_for_missing_index(channel, tmp_path):
    """`RepodataGateway` relies on that offline, and finds cached indexes by their suffix."""
    with serve_with_body_hook(channel) as url:
        assert query_gateway(create_gateway(tmp_path / "cache"), url) == ["1", "2", "3"]
        assert query_gateway(create_gateway(tmp_path / "cache", "force-cache-only"), url)
        cached_files = (tmp_path / "cache").glob("*.json")
        (index_file,) = (file for file in cached_files if b"tool-1-0" in file.read_bytes())
        index_file.unlink()
        with pytest.raises(rattler.exceptions.GatewayError):
            query_gateway(create_gateway(tmp_path / "cache", "force-cache-only"), url)


def test_mirrors_setting_redirects_index_requests(channel, tmp_path):
    """`RepodataGateway` sends conda-forge's requests to the mirror proxy with it."""
    with serve_with_body_hook(channel) as url:
        config = rattler.Config.from_toml(f'mirrors = {{ "{url}/missing" = ["{url}"] }}')
        gateway = create_gateway(tmp_path / "cache", client=rattler.Client.from_config(config))
        assert query_gateway(gateway, f"{url}/missing") == ["1", "2", "3"]


def test_native_threads_use_cpu_time_only_when_data_arrives(channel, tmp_path):
    """`ReadTimeoutMonitor` detects a stalled download by that."""
    observations = []

    def wait_until_idle():
        for _ in range(100):
            cpu_times = get_native_thread_cpu_times()
            time.sleep(0.3)
            if not get_native_thread_cpu_times() - cpu_times:
                return cpu_times
        return None

    def send_body(body, write):
        write(body[:1])
        idle_times = wait_until_idle()
        write(body[1:2])
        observations.extend([idle_times, wait_until_idle()])
        write(body[2:])

    with serve_with_body_hook(channel, "noarch/repodata.json", send_body) as url:
        query_gateway(create_gateway(tmp_path / "cache"), url, ["noarch"])
    times_before_data, times_after_data = observations
    assert times_before_data
    assert times_after_data - times_before_data


def test_pixi_config_paths_match(monkeypatch, tmp_path):
    """`network.pixi_config` lists them itself, because it cannot import py-rattler."""
    for name in None, "XDG_CONFIG_HOME", "PIXI_HOME":
        if name:
            monkeypatch.setenv(name, str(tmp_path / name))
        expected_paths = [path for path, _ in rattler.Config.config_search_paths("pixi")]
        assert list_config_paths() == expected_paths


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (records.parse_conda_version, ["1 1"]),
        (records.parse_dependency, ["tool ["]),
        (records.parse_dependency, [3]),
        (records.create_package_record, ["a b", "1", "0"]),
        (records.create_package_record, ["tool", "1", "a-b"]),
        (records.create_package_record, ["tool", "1", "0", -1]),
        (SparseIndex, ["file:///channel", "noarch", b"<html>"]),
    ],
)
def test_invalid_value_raises_invalid_metadata_error(function, args):
    with pytest.raises(InvalidMetadataError):
        function(*args)


@pytest.mark.parametrize("read_record", [records.read_archive_record, records.read_prefix_record])
def test_corrupt_file_raises_invalid_metadata_error(read_record, tmp_path):
    (tmp_path / "tool-1-0.conda").write_text("corrupt")
    with pytest.raises(InvalidMetadataError):
        read_record(tmp_path / "tool-1-0.conda")
