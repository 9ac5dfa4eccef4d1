"""Download conda packages into the cache, and verify each against its index entry.

py-rattler can download packages while it links them, but it would apply neither the toolkit's read
timeout nor its credentials.
"""

import contextlib
import json
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import rattler
from rattler import RepoDataRecord
from rattler.package_streaming import download_and_extract

from toolkit.conda import package_cache
from toolkit.conda.coroutines import run_coroutine
from toolkit.conda.errors import raise_if_write_error
from toolkit.conda.public_channel import get_public_channel
from toolkit.core import progress
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.parallel import run_in_parallel
from toolkit.network.download import save_verified
from toolkit.network.http_client import HttpClient
from toolkit.network.request_errors import IncompleteTransferError

PackageStreamer = Callable[[RepoDataRecord], Iterator[bytes]]  # yields the archive's content
_MAX_ATTEMPTS = 3


def stream_public_package(context: Context, record: RepoDataRecord) -> Iterator[bytes]:
    """Yield a public package's archive. Credentials are sent only to a mirror of conda-forge."""
    public_channel = get_public_channel(context)
    if key := public_channel.find_key(record.url):
        return public_channel.stream(key)
    return HttpClient(context, record.url, None).stream(record.url)


def download_package(
    record: RepoDataRecord, stream_package: PackageStreamer, archive_path: Path
) -> str:
    """Download the archive to `archive_path`, verify it against `record`, and return its sha256."""
    index_entry = json.loads(record.to_json())
    for _ in range(_MAX_ATTEMPTS - 1):
        with contextlib.suppress(IncompleteTransferError):
            return save_verified(stream_package(record), archive_path, record.url, index_entry)
    return save_verified(stream_package(record), archive_path, record.url, index_entry)


def fetch_packages(
    context: Context,
    records: Sequence[RepoDataRecord],
    stream_package: PackageStreamer | None = None,
) -> None:
    """Download and extract each package that has no valid entry in the cache.

    `stream_package` defaults to `stream_public_package`.
    """
    missing_records = [record for record in records if not package_cache.is_cached(record)]
    if not missing_records:
        return
    missing_records.sort(key=lambda record: record.size or 0, reverse=True)
    task_name = f"download {len(missing_records)} package{'s' if len(missing_records) > 1 else ''}"
    with (
        package_cache.create_temp_directory() as temp_directory,
        progress.track_task(task_name) as task,
    ):
        fetcher = _PackageFetcher(
            stream_package or partial(stream_public_package, context),
            temp_directory,
            task,
            total_size=sum(record.size or 0 for record in missing_records),
        )
        try:
            run_in_parallel(fetcher.fetch, missing_records)
        except OSError as error:
            error.filename = error.filename or str(temp_directory.parent)
            raise
        finally:
            fetcher.cancel()


class _PackageFetcher:
    """Fetches packages on several threads, and reports their combined progress to `task`."""

    def __init__(
        self,
        stream_package: PackageStreamer,
        temp_directory: Path,
        task: progress.Task,
        total_size: int,
    ) -> None:
        self._stream_package, self._temp_directory = stream_package, temp_directory
        self._task, self._total_size = task, total_size
        self._received_sizes: dict[str, int] = {}  # by URL
        self._client = rattler.Client()
        self._cancelled = threading.Event()

    def fetch(self, record: RepoDataRecord) -> None:
        archive_path = self._temp_directory / Path(record.file_name).name
        sha256 = download_package(record, self._stream_with_progress, archive_path)
        extracted_directory = Path(f"{archive_path}.unpacked")
        try:
            # For a file URL this only extracts. Unlike py-rattler's `extract`, it can be cancelled.
            extraction = download_and_extract(
                self._client, archive_path.as_uri(), extracted_directory
            )
            run_coroutine(extraction, self._raise_if_cancelled)
        except OSError as error:
            raise_if_write_error(error, self._temp_directory.parent)
            raise InputError(f"cannot extract {record.url}: {error}") from None
        archive_path.unlink()
        package_cache.add_package(record, extracted_directory, sha256)

    def cancel(self) -> None:
        """Stop each `fetch` that is still running."""
        self._cancelled.set()

    def _stream_with_progress(self, record: RepoDataRecord) -> Iterator[bytes]:
        self._received_sizes[record.url] = 0
        for chunk in self._stream_package(record):
            self._raise_if_cancelled()
            self._received_sizes[record.url] += len(chunk)
            received_size = sum(self._received_sizes.copy().values())
            status = f"{received_size / 1e6:.1f} of {self._total_size / 1e6:.1f} MB"
            self._task.update(received_size, self._total_size, status)
            yield chunk

    def _raise_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise InterruptedError
