"""Install one conda package file into a temporary prefix."""

import tempfile
from pathlib import Path

from toolkit.artifacts import CondaPackage, CorruptArtifactError, PackageSet
from toolkit.conda import environments
from toolkit.conda.public_channel import CONDA_FORGE
from toolkit.core.context import Context
from toolkit.core.formatting import format_truncated_list
from toolkit.model.platforms import Platform


def install_package(
    context: Context, package: CondaPackage, siblings: PackageSet, prefix: Path, platform: Platform
) -> None:
    """Install `package`, with its dependencies from `siblings` or else from conda-forge.

    A temporary channel with only those files ensures that the solver selects exactly `package`.
    """
    with tempfile.TemporaryDirectory(dir=prefix.parent) as temp_directory:
        channel = Path(temp_directory)
        for archive in package, *siblings.find_dependencies(package):
            _validate_members(archive)
            if archive.package.platforms[0] in (platform.name, "noarch"):
                _link_into_channel(archive, channel)
        environments.index_channel(channel)
        environments.create_environment(
            context, prefix, [package.package.name], [channel, CONDA_FORGE], platform.name
        )


def _validate_members(archive: CondaPackage) -> None:
    for _ in archive.iter_members():  # a complete pass populates `unsafe_entries`
        pass
    paths = [*archive.unsafe_entries, *archive.list_unsafe_paths(), *archive.list_missing_paths()]
    if paths:
        reason = f"it has unsafe or missing files: {format_truncated_list(paths)}"
        raise CorruptArtifactError(archive.path, reason)


def _link_into_channel(archive: CondaPackage, channel: Path) -> None:
    """The link has the canonical file name, which the user's file may not have."""
    metadata = archive.package
    extension = ".conda" if archive.path.name.lower().endswith(".conda") else ".tar.bz2"
    file_name = f"{metadata.name}-{metadata.version}-{metadata.build}{extension}"
    link_path = channel / metadata.platforms[0] / file_name
    link_path.parent.mkdir(exist_ok=True)
    link_path.symlink_to(archive.path.resolve())
