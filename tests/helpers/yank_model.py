"""Run random sequences of commands and indexers, and compare each state with a model of yanks."""

import json
import random
import zipfile
from dataclasses import dataclass, field

import pytest

from helpers.channel_indexers import (
    ALL_FORMATS,
    SUBDIRS,
    list_available_wheels,
    list_files_by_format,
)
from helpers.sample_channels import create_package, index_channel, open_channel_store
from helpers.stub_onednn_packages import VARIANTS, create_onednn_build
from toolkit import api

_BUILD_NUMBERS = 0, 1


@dataclass(frozen=True)
class _Unit:
    """Packages that are yanked together. They require any one of the units in `alternatives`."""

    spec: str
    paths: tuple
    alternatives: tuple = ()


@dataclass
class _ChannelModel:
    location: str
    published: set = field(default_factory=set)
    yanked: set = field(default_factory=set)
    wheels: dict = field(default_factory=dict)  # the units that each bundles or pins, by file name

    @property
    def available(self):
        return self.published - self.yanked

    @property
    def available_wheels(self):
        return {name for name, units in self.wheels.items() if not units & self.yanked}


def _is_consistent(published, yanked):
    """Return False if an available unit has published alternatives that are all yanked."""
    alternatives = (published.intersection(unit.alternatives) for unit in published - yanked)
    return not any(units and units <= yanked for units in alternatives)


def _create_units(directory):
    """Return the oneDNN units by variant and build number, and a list of their dependents."""
    builds = {
        (variant, number): _Unit(
            f"onednn * {variant}_*_{number}", tuple(create_onednn_build(directory, variant, number))
        )
        for variant in VARIANTS
        for number in _BUILD_NUMBERS
    }

    def create_unit(name, dependency, alternatives, **options):
        # Each has its own directory, so that publish finds no dependency among its siblings.
        path = create_package(directory / name, name, depends=[dependency], **options)
        return _Unit(name, (path,), tuple(alternatives))

    pinned = create_unit("pinned", "libonednn * gomp_noblas_*_1", [builds["gomp_noblas", 1]])
    cblas_builds = [builds["gomp_cblas", number] for number in _BUILD_NUMBERS]
    ranged = create_unit("ranged", "libonednn >=3.7 gomp_cblas_*", cblas_builds)
    plugin = create_unit("plugin", "pinned", [pinned], subdir="noarch", noarch="generic")
    host = create_unit("host", "plugin 1.0.*", [plugin], suffix=".tar.bz2")
    return builds, [pinned, ranged, plugin, host]


class YankSimulation:
    """Operates on a staging channel in `directory`, and on a live channel at `live_location`."""

    def __init__(self, seed, directory, live_location, conda_index):
        self._random = random.Random(seed)
        self._directory = directory
        self._conda_index = conda_index
        self._builds, dependents = _create_units(directory / "built")
        self._units = [*self._builds.values(), *dependents]
        self._staging = _ChannelModel(str(directory / "staging"))
        self._live = _ChannelModel(live_location)
        self._wheel_sets = []  # pairs of a directory and its part of `_ChannelModel.wheels`
        self._log = []

    def run(self, step_count):
        for channel in self._staging, self._live:
            self._call_publish(channel, self._units[0].paths, {self._units[0]}, {})
        operations = [self._publish, self._publish, self._promote, self._make_wheels]
        operations += [self._publish_wheels, self._yank, self._yank, self._unyank, self._reindex]
        for _ in range(step_count):
            channel = self._random.choice([self._staging, self._staging, self._live])
            self._random.choice(operations)(channel)
            self._assert_matches_model(self._staging)
            self._assert_matches_model(self._live)

    def _publish(self, channel):
        units = self._random.sample(self._units, self._random.randint(1, 4))
        for unit in units:  # the loop appends each dependency that would be missing
            if unit.alternatives and not {*channel.published, *units} & {*unit.alternatives}:
                units.append(unit.alternatives[0])
        self._call_publish(channel, [path for unit in units for path in unit.paths], set(units), {})

    def _promote(self, channel):
        root, staging = self._directory / "staging", self._staging
        extensions = "conda", "tar.bz2", "whl"
        paths = sorted(path for extension in extensions for path in root.rglob(f"*-*.{extension}"))
        directories = sorted({path.parent for path in paths})
        sources = self._random.choice([[root], [root.as_uri()], directories, paths])
        wheels = {name: staging.wheels[name] for name in staging.available_wheels}
        if staging.available:
            self._call_publish(self._live, sources, staging.available, wheels)

    def _make_wheels(self, channel):
        name = f"kit{len(self._wheel_sets)}"
        builds = [
            self._builds[variant, self._random.choice(_BUILD_NUMBERS)] for variant in VARIANTS
        ]
        sources = [path for build in builds for path in build.paths]
        staged_builds = self._staging.available & {*self._builds.values()}
        if uses_channel := self._random.random() < 0.5 and bool(staged_builds):
            sources = [self._staging.location]
        self._log.append(("wheel", sources))
        result = api.make_wheels(
            sources, output=self._directory / name, wheel_name=name, no_consumers=True
        )
        assert result.ok, result.verified
        variant_paths = (path for path in result.wheels if "_gomp_" in path.name)
        wheels = {path.name: {self._read_bundled_unit(path)} for path in variant_paths}
        bundled_units = set().union(*wheels.values())
        assert not (uses_channel and bundled_units & self._staging.yanked), self._log
        wheels[result.wheels[-1].name] = bundled_units  # the metapackage
        self._wheel_sets.append((self._directory / name, wheels))
        self._publish_wheels(channel)

    def _read_bundled_unit(self, wheel_path):
        with zipfile.ZipFile(wheel_path) as archive:
            (name,) = (name for name in archive.namelist() if name.endswith("/kit.json"))
            build_spec = json.loads(archive.read(name))["spec"]
        return self._builds[build_spec["variant"], build_spec["build_number"]]

    def _publish_wheels(self, channel):
        if self._wheel_sets:
            directory, wheels = self._random.choice(self._wheel_sets)
            units = set().union(*wheels.values()) - channel.published
            paths = sorted(path for unit in units for path in unit.paths)
            self._call_publish(channel, [directory, *paths], units, wheels)

    def _call_publish(self, channel, sources, units, wheels):
        self._log.append(("publish", sources, channel.location))
        if _is_consistent(channel.published | units, channel.yanked):
            result = api.publish(sources, to=channel.location, no_consumers=True)
            assert result.ok, result.verify
            channel.published |= units
            channel.wheels |= wheels
            self._assert_matches_model(channel, include_unpatched=True)
        else:
            with pytest.raises(api.ToolkitError, match="has yanked"):
                api.publish(sources, to=channel.location, no_consumers=True)

    def _yank(self, channel):
        unit = self._random.choice([unit for unit in self._units if unit in channel.published])
        self._call_yank(api.channel_yank, channel, unit, channel.yanked | {unit})

    def _unyank(self, channel):
        if units := [unit for unit in self._units if unit in channel.yanked]:
            unit = self._random.choice(units)
            self._call_yank(api.channel_unyank, channel, unit, channel.yanked - {unit})

    def _call_yank(self, function, channel, unit, expected_yanked):
        self._log.append((function.__name__, unit.spec, channel.location))
        if _is_consistent(channel.published, expected_yanked):
            function(channel.location, unit.spec)
            channel.yanked = expected_yanked
            self._assert_matches_model(channel, include_unpatched=True)
        else:
            with pytest.raises(api.ToolkitError, match="Nothing was changed"):
                function(channel.location, unit.spec)

    def _reindex(self, channel):
        channel = self._staging if channel.location.startswith("s3://") else channel
        indexer = self._random.choice(["conda-index"] * 4 + ["shards", "rattler-index"])
        self._log.append((indexer, channel.location))
        if indexer == "rattler-index":
            index_channel(channel.location, write_zst=True)
        else:
            flags = ["--write-shards"] if indexer == "shards" else []
            self._conda_index(channel.location, *ALL_FORMATS, *flags)
        if indexer != "conda-index":  # these ignore patch instructions, so the next write repairs
            self._call_publish(channel, self._units[0].paths, set(), {})

    def _assert_matches_model(self, channel, *, include_unpatched=False):
        """conda-index lists every file in its unpatched indexes, until the toolkit's next write."""
        store = open_channel_store(channel.location)
        paths = [path for unit in channel.available for path in unit.paths]
        for subdir in SUBDIRS:
            expected_names = {path.name for path in paths if path.parent.name == subdir}
            for index_name, file_names in list_files_by_format(store, subdir).items():
                is_unpatched = "from_packages" in index_name or "run_exports" in index_name
                if index_name.startswith("current_"):
                    assert file_names <= expected_names, (index_name, self._log)
                elif include_unpatched or not is_unpatched:
                    assert file_names == expected_names, (index_name, self._log)
        wheel_names = {name for name in list_available_wheels(store) if "_devel-" not in name}
        assert wheel_names == channel.available_wheels, self._log
