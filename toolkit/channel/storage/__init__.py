"""Channel storage: a directory, an S3 bucket, or a web server, which is read-only."""

from toolkit.channel.storage.base import ChannelReader, ChannelStore
from toolkit.channel.storage.directory import DirectoryStore
from toolkit.channel.storage.http import HttpReader
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.location import Location
from toolkit.network.http_client import HttpClient


def is_store_location(location: Location) -> bool:
    """Return whether `location` is a directory or a bucket, which the toolkit can write to."""
    return location.is_local or location.scheme == "s3"


def open_reader(context: Context, location: Location) -> ChannelReader:
    if location.is_http:
        return HttpReader(HttpClient.from_channel_url(context, location))
    if not is_store_location(location):
        raise InputError(
            f"the channel has the scheme {location.scheme}://, expected a directory or an http, "
            "https or s3 URL."
        )
    return open_existing_store(context, location)


def open_existing_store(context: Context, location: Location) -> ChannelStore:
    """Like `open_store`, but a directory must exist."""
    if not is_store_location(location):
        raise InputError(
            f"cannot modify a channel at a {location.scheme}:// URL: expected a directory or an "
            "s3:// URL. Pass the directory that your web server serves. On a hosted service, use "
            "that service's own interface."
        )
    store = open_store(context, location)
    if isinstance(store, DirectoryStore) and not store.root.is_dir():
        raise InputError(f"{store.root} is not a conda channel: no such directory.")
    return store


def open_store(context: Context, location: Location) -> ChannelStore:
    """Return the bucket or directory at `location`. A directory is created by the first write."""
    if location.scheme != "s3":
        return DirectoryStore(location.to_path())
    try:
        from toolkit.channel.storage.s3 import S3Store
    except ModuleNotFoundError as error:
        raise InputError(
            f"s3:// requires {error.name}, which is in the toolkit's s3 extra. "
            'In the toolkit\'s source directory, run: pip install ".[s3]"'
        ) from None
    return S3Store(context, location)
