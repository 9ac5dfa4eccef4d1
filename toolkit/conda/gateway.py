"""Read channel indexes through py-rattler's repodata cache, and solve with them."""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import urlsplit

import rattler
from rattler import Gateway, MatchSpec, RepoDataRecord, Subdir, exceptions
from rattler.networking import RetryMiddleware

from toolkit.conda.channels import SparseIndex, get_host_subdir
from toolkit.conda.coroutines import run_coroutine
from toolkit.conda.errors import UnsatisfiableError, raise_if_write_error
from toolkit.conda.public_channel import CONDA_FORGE, get_public_channel
from toolkit.conda.read_timeout import ReadTimeoutMonitor
from toolkit.conda.virtual_packages import get_virtual_package_overrides, get_virtual_packages
from toolkit.core.cache import get_cache_directory
from toolkit.core.context import Context
from toolkit.core.errors import NetworkError
from toolkit.core.filesystem import compute_short_hash
from toolkit.network.client_config import get_client_config

T = TypeVar("T")
CacheAction = Literal["force-cache-only", "cache-or-fetch", "no-cache"]

INDEX_TTL_SECONDS = 20 * 60
_OFFLINE_HINT = "Offline mode reads only cached indexes. Run the command once with network access."
_MAX_DOWNLOAD_SECONDS = 86_400  # `ReadTimeoutMonitor` enforces the read timeout


class RepodataGateway:
    """The indexes of `channels`. conda-forge is read with the user's mirror and network settings.

    With `reuse_recent`, an index that is newer than `INDEX_TTL_SECONDS` is used without a request.
    Otherwise py-rattler downloads it again each time if the server sends no cache headers.

    `platform` defaults to the host's. A solve for another Linux platform assumes the host's glibc.
    `use_overrides` applies `CONDA_OVERRIDE_*`. Disable it for packages that must run on this host.
    """

    def __init__(
        self,
        context: Context,
        channels: Sequence[str],
        *,
        reuse_recent: bool = False,
        platform: str | None = None,
        use_overrides: bool = True,
    ) -> None:
        self._context = context
        self._public_channel = get_public_channel(context)
        self._is_offline = get_client_config(context).is_offline
        self._channels = [
            self._public_channel.url if channel == CONDA_FORGE else channel for channel in channels
        ]
        self._channel_list = ", ".join(self._channels)
        self._cache_directory = get_cache_directory("rattler", "repodata")
        self._subdirs = [Subdir(platform or get_host_subdir()), Subdir("noarch")]
        is_native = str(self._subdirs[0]) == get_host_subdir()
        overrides = get_virtual_package_overrides(context) if use_overrides else {}
        self._virtual_packages = get_virtual_packages(overrides, is_native=is_native)
        stamp_key = self._channel_list if is_native else f"{self._channel_list} {platform}"
        self._stamp = _FetchStamp(stamp_key, self._cache_directory) if reuse_recent else None
        is_cache_only = self._is_offline or (self._stamp and self._stamp.is_fresh())
        self._open_gateway("force-cache-only" if is_cache_only else "cache-or-fetch")

    def start_preload(self, package_name: str) -> None:
        """Parse the cached indexes on another thread, by querying for `package_name`.

        A failure is ignored, because the first solve repeats and reports it.
        """
        if self._cache_action != "force-cache-only":
            return
        cancelled, gateway = threading.Event(), self._gateway

        def raise_if_cancelled() -> None:
            if cancelled.is_set():
                raise InterruptedError

        def query_gateway() -> None:
            query = gateway.query(self._channels, self._subdirs, [package_name], recursive=False)
            run_coroutine(query, raise_if_cancelled)

        exit_stack = self._context.exit_stack
        exit_stack.enter_context(ThreadPoolExecutor(1)).submit(query_gateway)
        exit_stack.callback(cancelled.set)

    def solve(
        self,
        specs: Sequence[MatchSpec],
        constraints: Sequence[MatchSpec] = (),
        locked_records: Sequence[RepoDataRecord] = (),
        *,
        higher_priority: Sequence[SparseIndex] = (),
        lower_priority: Sequence[SparseIndex] = (),
    ) -> list[RepoDataRecord]:
        """Solve with strict channel priority, or raise `UnsatisfiableError`.

        The solver prefers `locked_records` to newer builds. `higher_priority` and `lower_priority`
        are more indexes, which rank above and below the gateway's channels.
        """
        return self._run_query(
            lambda gateway: rattler.solve(
                [
                    *(index.solver_source for index in higher_priority),
                    *self._channels,
                    *(index.solver_source for index in lower_priority),
                ],
                specs,
                gateway,
                platforms=self._subdirs,
                locked_packages=locked_records,
                virtual_packages=self._virtual_packages,
                constraints=constraints,
                channel_relations="disabled",
            )
        )

    def query_records(self, names: Sequence[str], platforms: Sequence[str]) -> list[RepoDataRecord]:
        """Return every build of the packages `names` for `platforms`."""
        subdirs = [Subdir(platform) for platform in platforms]
        records_by_source = self._run_query(
            lambda gateway: gateway.query(self._channels, subdirs, names, recursive=False)
        )
        return [record for records in records_by_source for record in records]

    def _open_gateway(self, cache_action: CacheAction) -> None:
        source_config = rattler.SourceConfig(cache_action=cache_action)
        self._cache_action = cache_action
        self._gateway = Gateway(self._cache_directory, source_config, client=self._create_client())

    def _create_client(self) -> rattler.Client:
        """py-rattler's default client loads credentials, and forwards tokens after a redirect."""
        if not self._public_channel.requires_mirror_proxy:
            return rattler.Client([RetryMiddleware()], timeout=_MAX_DOWNLOAD_SECONDS)
        proxy_url = self._public_channel.ensure_mirror_proxy().url
        channel_url = json.dumps(self._public_channel.url, ensure_ascii=False)
        # Only `proxy-config` can exempt a host from the user's proxy, and only if it sets a proxy.
        # That proxy is never used.
        config = rattler.Config.from_toml(
            f'proxy-config.http = "{proxy_url}"\n'
            f'proxy-config.non-proxy-hosts = ["{urlsplit(proxy_url).hostname}"]\n'
            f'mirrors = {{ {channel_url} = ["{proxy_url}"] }}'
        )
        return rattler.Client.from_config(config, timeout=_MAX_DOWNLOAD_SECONDS)

    def _run_query(self, create_query: Callable[[Gateway], Coroutine[Any, Any, T]]) -> T:
        """Run a query. If a stale or corrupt cache may have made it fail, fetch and repeat it."""
        monitor = ReadTimeoutMonitor(self._channel_list, self._cache_directory)
        try:
            result = run_coroutine(create_query(self._gateway), monitor.raise_if_timed_out)
        except exceptions.SolverError as error:
            if self._is_offline:
                raise UnsatisfiableError(f"{str(error).strip()}\n{_OFFLINE_HINT}") from None
            if self._cache_action != "force-cache-only":
                raise UnsatisfiableError(str(error).strip()) from None
            self._open_gateway("cache-or-fetch")  # a missing package may be newer than the cache
            return self._run_query(create_query)
        except exceptions.GatewayError as error:
            message = f"cannot read {self._channel_list}: {error}"
            if self._is_offline:  # solving without the index could select another variant
                raise NetworkError(f"{message}\n{_OFFLINE_HINT}") from None
            if self._cache_action == "cache-or-fetch":
                self._check_public_channel()
            if self._cache_action == "no-cache":
                raise_if_write_error(error, self._cache_directory)
                raise NetworkError(message) from None
            self._open_gateway("no-cache")  # the cached index may be corrupt
            return self._run_query(create_query)
        if self._stamp and self._cache_action != "force-cache-only":
            self._stamp.update()
        return result

    def _check_public_channel(self) -> None:
        """Request conda-forge's index with the toolkit's HTTP client, and let its error propagate.

        py-rattler's errors do not distinguish proxy, certificate and authentication failures.
        """
        if self._public_channel.url not in self._channels:
            return
        try:
            with self._public_channel.open("noarch/repodata.json"):
                pass
        except NetworkError as error:
            if self._stamp and self._stamp.path.exists():
                error.args = (f"{error} `toolkit install --offline` uses the cached index.",)
            raise


class _FetchStamp:
    """A file whose modification time is that of the last fetch of the indexes named by `key`.

    It lists the files in `cache_directory`, so that a deleted or modified index is fetched again.
    """

    def __init__(self, key: str, cache_directory: Path) -> None:
        self.path = get_cache_directory("indexed") / compute_short_hash(key)
        self._cache_directory = cache_directory

    def is_fresh(self) -> bool:
        """Return whether the fetch is within the TTL, and its cached files are unchanged."""
        if not self.path.is_file():
            return False
        if not 0 <= time.time() - self.path.stat().st_mtime < INDEX_TTL_SECONDS:
            return False
        stored_lines = set(self.path.read_bytes().splitlines())
        return bool(stored_lines) and stored_lines <= set(self._format_listing().splitlines())

    def update(self) -> None:
        self.path.write_bytes(self._format_listing())

    def _format_listing(self) -> bytes:
        lines = []
        for path in self._cache_directory.iterdir():
            if path.suffix not in ("", ".lock"):  # directories and temp files have no suffix
                with contextlib.suppress(FileNotFoundError):
                    file_stat = path.stat()
                    lines.append(f"{path.name} {file_stat.st_size} {file_stat.st_mtime_ns}\n")
        return "".join(lines).encode()
