"""One file tree interface over conda packages, wheels, archives, directories and single binaries.

package = CondaPackage(path)         # .index and .about read only the metadata
package.extract(output_directory)    # writes nothing outside `output_directory`
for member in open_file_tree(path).iter_members(): ...
for archive in PackageSet([channel, wheel]).archives: ...
"""

from toolkit.artifacts.archive import Archive
from toolkit.artifacts.conda_package import CondaPackage
from toolkit.artifacts.directory import Directory, SingleBinary
from toolkit.artifacts.discovery import open_archive, open_file_tree
from toolkit.artifacts.file_tree import CorruptArtifactError, FileTree, Member
from toolkit.artifacts.package import Package
from toolkit.artifacts.package_set import PackageSet
from toolkit.artifacts.wheel import Wheel

__all__ = [
    "Archive",
    "CondaPackage",
    "CorruptArtifactError",
    "Directory",
    "FileTree",
    "Member",
    "Package",
    "PackageSet",
    "SingleBinary",
    "Wheel",
    "open_archive",
    "open_file_tree",
]
