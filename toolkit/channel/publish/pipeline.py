"""Plan a publish, verify the new files, and execute the plan."""

import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from toolkit.channel.local_files import LocalFile, PackageFile, WheelFile
from toolkit.channel.promote import SourceChannels
from toolkit.channel.publish.collector import collect_files
from toolkit.channel.publish.dependency_fetcher import DependencyFetcher
from toolkit.channel.publish.hosted_target import HostedTarget
from toolkit.channel.publish.index_update import (
    RepodataUpdate,
    find_wheels_to_yank,
    reject_yanked_libraries,
)
from toolkit.channel.publish.mutex import download_missing_mutexes
from toolkit.channel.publish.plan import PublishAction, PublishStep, Target, create_plan
from toolkit.channel.publish.store_target import StoreTarget
from toolkit.channel.publish.visibility import validate_visibility
from toolkit.channel.storage import is_store_location, open_store
from toolkit.channel.storage.base import ChannelReader
from toolkit.channel.upload.services import SERVICES, HostedChannel, find_service
from toolkit.core.context import Context
from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.formatting import format_truncated_list
from toolkit.core.location import Location
from toolkit.core.results import Result
from toolkit.diagnose.verify import verify
from toolkit.findings.report import Report


@dataclass(frozen=True)
class PublishedFile:
    key: str  # its path in the channel
    action: PublishAction
    sha256: str
    withdrawn: bool = False  # true for a wheel of a yanked build, which is indexed as yanked


@dataclass(frozen=True)
class PublishResult(Result):
    target: str
    published: bool
    files: list[PublishedFile]
    verify: list[Report]  # for the files that are new to the target

    @property
    def ok(self) -> bool:
        return all(report.ok for report in self.verify)


def open_target(
    context: Context, location: Location, read_location: Location | None = None
) -> Target:
    """Return the target at `location`. For `read_location`, see `HostedChannel`."""
    if is_store_location(location):
        return StoreTarget(context, open_store(context, location))
    if find_service(location):
        return HostedTarget(HostedChannel(context, location, read_location))
    raise InputError(
        f"cannot publish to {location.scheme}://. --to expects the directory that your web server "
        f"serves, s3://BUCKET/PREFIX, or SERVICE+https://SERVER/CHANNEL for {', '.join(SERVICES)}."
    )


def publish_files(
    context: Context,
    sources: Sequence[Path | ChannelReader],
    target: Target,
    *,
    dry_run: bool = False,
    run_consumers: bool = True,
    ignored_codes: Collection[str] = (),
    allow_public: bool = False,
) -> PublishResult:
    """Publish the files of `sources`. Nothing is written unless every new file passes `verify`."""
    with tempfile.TemporaryDirectory(prefix="toolkit-publish-") as temp_name:
        temp_directory = Path(temp_name)
        files = _collect_sources(context, sources, target, temp_directory)
        _reject_quick_builds(files)
        steps = create_plan(target, files)
        yanked_wheel_keys = _validate_against_yanks(context, steps, target)
        validate_visibility(target, steps, [], allow_public=allow_public)  # before the slow verify
        local_paths = [file.path for file in files]
        fetcher = DependencyFetcher(target, local_paths, temp_directory / "dependencies")
        reports = verify(
            [step.file.path for step in steps if step.action.is_write],
            consumers=run_consumers,
            ignore=ignored_codes,
            fetch_dependencies=fetcher.fetch_dependencies,
            context=context,
        )
        is_verified = all(report.ok for report in reports)
        should_write = is_verified and not dry_run
        if should_write:
            if reports:  # verify can take minutes, so check for new yanks before any upload
                _validate_against_yanks(context, steps, target, reload=True)
            target.prepare_to_publish()
        if is_verified:
            # The files' contents are now known, and even a new bucket has an object to probe.
            validate_visibility(target, steps, reports, allow_public=allow_public)
        if should_write:
            target.execute_steps(steps)
        if isinstance(target, HostedTarget):
            target.log_omissions(steps)
        elif isinstance(target, StoreTarget) and should_write:
            yanked_wheel_keys = target.yanked_wheel_keys
    published_files = list(_iter_published_files(steps, yanked_wheel_keys))
    return PublishResult(target.url, should_write, published_files, reports)


def _collect_sources(
    context: Context, sources: Sequence[Path | ChannelReader], target: Target, temp_directory: Path
) -> list[LocalFile]:
    source_channels, include_wheels = SourceChannels(context), isinstance(target, StoreTarget)
    paths = []
    for index, source in enumerate(sources):
        download_directory = temp_directory / f"source-{index}"
        paths += source_channels.resolve(source, download_directory, include_wheels=include_wheels)
    if not (files := collect_files(paths, source_channels, target.repodata_cache)):
        names = (source.url if isinstance(source, ChannelReader) else source for source in sources)
        raise InputError(f"{format_truncated_list(names)} has no available file to publish.")
    mutex_directory = temp_directory / "mutexes"
    mutexes = download_missing_mutexes(context, files, target.repodata_cache, mutex_directory)
    return [*mutexes, *files]


def _reject_quick_builds(files: Sequence[LocalFile]) -> None:
    if quick_names := [file.path.name for file in files if file.is_quick]:
        raise ToolkitError(
            f"cannot publish {', '.join(quick_names)}: built with --quick, which disables "
            "optimization. Build again without --quick. Nothing was published."
        )


def _validate_against_yanks(
    context: Context, steps: Sequence[PublishStep], target: Target, *, reload: bool = False
) -> set[str]:
    """Reject the dependents of yanked files. Return the keys of the wheels to add as yanked."""
    files = [step.file for step in steps if step.action.adds_entry]
    packages = [file for file in files if isinstance(file, PackageFile)]
    cache = target.repodata_cache.reload() if reload else target.repodata_cache
    RepodataUpdate(cache, packages, apply_patches=isinstance(target, StoreTarget)).validate()
    if not isinstance(target, StoreTarget):
        return set()
    channel = target.channel.reload() if reload else target.channel
    reject_yanked_libraries(context, channel, packages)
    wheels = [file for file in files if isinstance(file, WheelFile)]
    return find_wheels_to_yank(context, channel, wheels)


def _iter_published_files(
    steps: Sequence[PublishStep], yanked_keys: Collection[str]
) -> Iterator[PublishedFile]:
    for step in steps:
        file = step.file
        yield PublishedFile(file.key, step.action, file.sha256, file.key in yanked_keys)
        for signature in step.signatures:
            yield PublishedFile(signature.key, signature.action, signature.sha256)
