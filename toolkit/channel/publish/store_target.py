"""A directory or a bucket as a target, which the toolkit indexes itself."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from toolkit.channel.index import simple
from toolkit.channel.index.channel_index import ChannelIndex
from toolkit.channel.index.repodata import FileConflictError
from toolkit.channel.local_files import LocalFile, PackageFile, WheelFile
from toolkit.channel.publish.index_update import (
    RepodataUpdate,
    find_wheels_to_yank,
    write_patch_instructions,
)
from toolkit.channel.publish.plan import PublishAction, PublishStep, SignatureStep
from toolkit.channel.signatures import find_signatures
from toolkit.channel.storage.base import ChannelStore
from toolkit.channel.yank.enforcer import YankEnforcer
from toolkit.channel.yank.errors import YankedDependencyError
from toolkit.core import progress
from toolkit.core.context import Context
from toolkit.core.filesystem import compute_sha256
from toolkit.core.parallel import run_in_parallel


class StoreTarget:
    """The files are written first, each only if it does not exist, and the indexes last."""

    def __init__(self, context: Context, store: ChannelStore) -> None:
        self._context = context
        self.store = store
        self.url = store.url
        self.channel = ChannelIndex(store)
        self.repodata_cache = self.channel.repodata_cache
        self.yanked_wheel_keys: set[str] = set()  # the wheels that `write_indexes` added as yanked

    def plan_steps(self, files: Sequence[LocalFile]) -> list[PublishStep]:
        # The indexes are read before the files: any publisher stores a file before it indexes it.
        wheels = [file for file in files if isinstance(file, WheelFile)]
        indexed_keys = simple.find_indexed_keys(self.store, wheels)
        packages = (file for file in files if isinstance(file, PackageFile))
        indexed_keys |= {
            package.key for package in filter(self.repodata_cache.is_indexed, packages)
        }
        stored_hashes = run_in_parallel(self.store.compute_sha256, [file.key for file in files])
        steps = [
            PublishStep(file, self._select_action(file, file.key in indexed_keys, stored_sha256))
            for file, stored_sha256 in zip(files, stored_hashes, strict=True)
        ]
        return run_in_parallel(self._add_signature_steps, steps)

    def get_public_reason(self) -> str | None:
        return f"anyone can read {self.url} without credentials" if self.store.is_public() else None

    def prepare_to_publish(self) -> None:
        self.store.prepare_to_publish()

    def execute_steps(self, steps: Sequence[PublishStep]) -> None:
        for step in steps:
            if step.action.is_write:
                progress.log_info(f"{step.action} {step.file.key}")
            self.write_file(step)
        if blocked_causes := self.write_indexes(steps):
            raise YankedDependencyError(
                blocked_causes,
                "The yank happened during this publish. The dependent files are indexed as yanked, "
                "and other files may have been published.",
            )

    def write_file(self, step: PublishStep) -> None:
        """Store the file of `step`, with its wheel metadata and signatures."""
        file, store = step.file, self.store
        if step.action.writes_file:
            is_repair = step.action is PublishAction.REPAIR
            etag = store.read_snapshot(file.key).etag if is_repair else None
            is_written = store.put(file.key, file.path, etag)
            if not is_written and store.compute_sha256(file.key) != file.sha256:
                raise FileConflictError(file.key, self.url)
        if isinstance(file, WheelFile):
            store.update(f"{file.key}.metadata", lambda old_data: file.metadata)
        for signature in step.signatures:
            if signature.action.is_write:
                store.put(signature.key, signature.path, None)

    def write_indexes(
        self, steps: Sequence[PublishStep], *, persist_patches: bool = True
    ) -> list[str]:
        """Index the stored files. `persist_patches` also writes to `patch_instructions.json`.

        A new file that depends on a yanked one is indexed as yanked. Return the cause for each.
        """
        skipped_actions = PublishAction.KEPT, PublishAction.YANKED
        files = [step.file for step in steps if step.action not in skipped_actions]
        packages = [file for file in files if isinstance(file, PackageFile)]
        wheels = [file for file in files if isinstance(file, WheelFile)]
        new_keys = {step.file.key for step in steps if step.action.adds_entry}
        written_names: dict[str, set[str]] = defaultdict(set)
        for package in packages:
            written_names[package.subdir].add(package.path.name)
        with self.store.lock():
            if persist_patches:
                new_packages = [package for package in packages if package.key in new_keys]
                write_patch_instructions(self.store, new_packages)
            update = RepodataUpdate(self.repodata_cache, packages)
            update.write(self.store)
            enforcer = YankEnforcer(self._context, self.store, self.channel)
            local_paths = {package.key: package.path for package in packages}
            enforcer.enforce_on_packages(written_names, local_paths)
            new_wheels = [wheel for wheel in wheels if wheel.key in new_keys]
            self.yanked_wheel_keys = find_wheels_to_yank(
                self._context, enforcer.channel, new_wheels
            )
            simple.add_wheels(self.store, wheels, self.yanked_wheel_keys)
            enforcer.enforce_on_wheels(list(map(simple.to_indexed_wheel, wheels)), wheels)
        blocked_causes = update.blocked_causes | enforcer.blocked_causes
        return [cause for key, cause in blocked_causes.items() if key in new_keys]

    def _select_action(
        self, file: LocalFile, is_indexed: bool, stored_sha256: str | None
    ) -> PublishAction:
        if is_indexed:
            return PublishAction.UNCHANGED if stored_sha256 == file.sha256 else PublishAction.REPAIR
        has_conflict = stored_sha256 not in (None, file.sha256)
        if (
            isinstance(file, PackageFile)
            and self.repodata_cache.is_yanked(file)
            and (file.is_dependency_package or not has_conflict)
        ):
            return PublishAction.YANKED
        if has_conflict:
            raise FileConflictError(file.key, self.url)
        return PublishAction.INDEX if stored_sha256 else PublishAction.UPLOAD

    def _add_signature_steps(self, step: PublishStep) -> PublishStep:
        if step.action is PublishAction.YANKED:
            return step
        signatures = []
        for suffix, path in find_signatures(step.file.path).items():
            key, sha256 = step.file.key + suffix, compute_sha256(path)
            actions_by_stored_hash = {None: PublishAction.UPLOAD, sha256: PublishAction.UNCHANGED}
            action = actions_by_stored_hash.get(self.store.compute_sha256(key), PublishAction.KEPT)
            signatures.append(SignatureStep(key, path, sha256, action))
        return replace(step, signatures=signatures)
