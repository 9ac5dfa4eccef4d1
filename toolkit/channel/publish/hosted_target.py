"""A hosted service as a target. The toolkit uploads the packages, and the service indexes them."""

from collections.abc import Sequence

from toolkit.channel.index.repodata import RepodataCache
from toolkit.channel.local_files import LocalFile, PackageFile
from toolkit.channel.publish.plan import PublishAction, PublishStep
from toolkit.channel.signatures import find_signatures
from toolkit.channel.upload.services import HostedChannel
from toolkit.core import progress
from toolkit.core.errors import InputError
from toolkit.core.formatting import format_truncated_list


class HostedTarget:
    def __init__(self, channel: HostedChannel) -> None:
        self._channel = channel
        self.url = channel.url
        self.repodata_cache = RepodataCache(channel.reader)

    def plan_steps(self, files: Sequence[LocalFile]) -> list[PublishStep]:
        return [PublishStep(file, self._select_action(file)) for file in files]

    def get_public_reason(self) -> str | None:
        if self._channel.service.is_always_public:
            return f"an upload to {self._channel.service_name} creates public packages"
        return self._channel.reader.get_public_reason()

    def prepare_to_publish(self) -> None:
        """A hosted service requires no preparation."""

    def execute_steps(self, steps: Sequence[PublishStep]) -> None:
        """Upload sequentially, so that the service indexes no package before its dependencies."""
        for step in steps:
            if step.action.is_write:
                assert isinstance(step.file, PackageFile)  # `plan_steps` rejects wheels
                progress.log_info(f"{step.action} {step.file.key}")
                self._channel.upload(step.file)

    def log_omissions(self, steps: Sequence[PublishStep]) -> None:
        """Log the signature files and index patches that the service cannot receive."""
        files = [step.file for step in steps if step.action.is_write]
        if names := [path.name for file in files for path in find_signatures(file.path).values()]:
            progress.log_notice(
                f"{self.url} accepts no signature files: {format_truncated_list(names)}."
            )
        if names := [f.path.name for f in files if isinstance(f, PackageFile) and f.patch]:
            progress.log_notice(
                f"{self.url} accepts no index patches, so {format_truncated_list(names)} will be "
                "unpatched."
            )

    def _select_action(self, file: LocalFile) -> PublishAction:
        if not isinstance(file, PackageFile):
            raise InputError(
                f"{file.path.name} is a wheel, and {self._channel.service_name} accepts conda "
                "packages only. Publish wheels to a directory or to S3, or upload them with twine."
            )
        if self.repodata_cache.is_indexed(file):
            return PublishAction.UNCHANGED
        return PublishAction.YANKED if self.repodata_cache.is_yanked(file) else PublishAction.UPLOAD
