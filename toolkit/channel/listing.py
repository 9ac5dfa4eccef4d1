"""`toolkit channel list`: the packages and wheels of a channel, and which of them are yanked."""

from dataclasses import dataclass
from typing import Any

from toolkit.channel.index.channel_index import read_channel_index
from toolkit.channel.storage.base import ChannelReader
from toolkit.core.results import Result


@dataclass(frozen=True)
class ChannelListing(Result):
    channel: str
    # Each entry has `key`, `name`, `version`, `build`, and `withdrawn`, which means yanked.
    builds: list[dict[str, Any]]
    wheels: list[dict[str, Any]]

    def to_json(self) -> dict[str, Any]:
        # The entries are JSON already, and converting them would be slow in a large channel.
        return vars(self) | {"ok": True}


def list_channel(reader: ChannelReader) -> ChannelListing:
    channel = read_channel_index(reader)
    builds = [
        _create_entry(build.key, *build.identity, build.is_yanked) for build in channel.builds
    ]
    builds.sort(key=lambda entry: entry["key"])
    wheels = [
        _create_entry(
            wheel.key, wheel.project, str(wheel.version), wheel.build_tag, wheel.is_yanked
        )
        for wheel in channel.wheels
    ]
    return ChannelListing(reader.url, builds, wheels)


def _create_entry(key: str, name: str, version: str, build: str, is_yanked: bool) -> dict[str, Any]:
    return {"key": key, "name": name, "version": version, "build": build, "withdrawn": is_yanked}
