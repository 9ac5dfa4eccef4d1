"""`publish` and `yank` perform a bounded number of operations for each file."""

import sys
from collections import Counter
from html.parser import HTMLParser

import packaging.version
import pytest
import rattler
from helpers.sample_channels import create_package, create_wheel, index_channel
from packaging.specifiers import SpecifierSet

from toolkit import api
from toolkit.channel.index import repodata
from toolkit.channel.publish import pipeline
from toolkit.channel.storage.base import ChannelReader
from toolkit.channel.yank import pipeline as yank_pipeline  # noqa: F401 (imported to be patched)

COUNTED_FUNCTIONS = [
    (HTMLParser, "parse_starttag"),
    (rattler.MatchSpec, "matches"),
    (SpecifierSet, "contains"),
    (ChannelReader, "read"),
    (repodata, "parse_repodata"),
    (repodata, "get_entries"),
    (packaging.version.Version, "__eq__"),
]


@pytest.fixture
def call_counts(monkeypatch):
    counts = Counter()

    def create_counter(name, function):
        def count_call(*args, **kwargs):
            counts[name] += 1
            return function(*args, **kwargs)

        return count_call

    modules = [module for name, module in sys.modules.items() if name.startswith("toolkit.channel")]
    for owner, name in COUNTED_FUNCTIONS:
        function = getattr(owner, name)
        importers = (module for module in modules if getattr(module, name, None) is function)
        for namespace in {owner, *importers}:
            monkeypatch.setattr(namespace, name, create_counter(name, function))
    monkeypatch.setattr(pipeline, "verify", lambda *args, **kwargs: [])  # the stubs have no library
    return counts


def create_release(directory, minor_version):
    version, build = f"3.{minor_version}.0", "gomp_noblas_h0_0"
    version_range = f">={version},<3.{minor_version + 1}.0a0"
    create_package(directory, "libonednn", version, build)
    create_package(directory, "onednn", version, build, depends=[f"libonednn =={version} {build}"])
    create_package(directory, "app", version, depends=[f"libonednn {version_range}"])
    create_wheel(directory, "kit-gomp-noblas", version)
    create_wheel(directory, "kit", version, fields=[f"Requires-Dist: kit-gomp-noblas=={version}"])
    create_wheel(directory, "app", version, fields=[f"Requires-Dist: kit==3.{minor_version}.*"])


def test_operation_counts_grow_linearly(call_counts, tmp_path):
    def count_operations(release_count):
        source, target = tmp_path / f"source-{release_count}", f"target-{release_count}"
        for minor_version in range(1, release_count + 1):
            create_release(source, minor_version)
        older_half = f"<=3.{release_count // 2}.0"
        commands = {
            "publish": lambda: api.publish(source, to=target),
            "reindex": lambda: index_channel(tmp_path / target, write_zst=True, write_shards=True),
            "yank dependents": lambda: api.channel_yank(target, f"app {older_half}"),
            "yank": lambda: api.channel_yank(target, f"onednn {older_half}"),
            "publish again": lambda: api.publish(source, to=target),
            "promote": lambda: api.publish(target, to=f"{target}-live"),
            "unyank": lambda: api.channel_unyank(target, "onednn"),
        }
        counts = {}
        for command, function in commands.items():
            call_counts.clear()
            function()
            counts |= {(command, name): count for name, count in call_counts.items()}
        return counts

    small_counts, large_counts = count_operations(6), count_operations(24)
    assert small_counts["yank", "matches"]
    assert small_counts["publish again", "parse_starttag"]
    # With four times the files, linear growth gives about 4 times the calls, and quadratic 16.
    assert not {
        key: (small_counts[key], count)
        for key, count in large_counts.items()
        if count > 6 * small_counts[key]
    }
