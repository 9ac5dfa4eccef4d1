"""The include roots of an input that contain oneDNN's headers."""

import posixpath
from functools import cached_property

from toolkit.artifacts import Package
from toolkit.diagnose.analysis.header_parser import parse_onednn_includes
from toolkit.diagnose.analysis.inventory import HEADER_SUFFIXES, Inventory
from toolkit.findings.report import HeaderRoot, OneDNN
from toolkit.model.release_series import get_abi_group

_API_DIRECTORY = "oneapi/dnnl"
_MAIN_HEADERS = ("dnnl.h", "dnnl.hpp", "mkldnn.h", "mkldnn.hpp")
_GPU_HEADER_PREFIXES = ("dnnl_sycl", "dnnl_ocl")


class IncludeRoots:
    """An include root is a directory for `-I`.

    Each is analyzed separately, because a second root would hide a missing header.
    """

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        candidates: dict[str, list[str]] = {}
        for path in sorted(inventory.headers):
            root = posixpath.dirname(path)
            if _is_api_directory(root):
                root = root.removesuffix(_API_DIRECTORY).rstrip("/")
            candidates.setdefault(root, []).append(path)
        self.paths_by_root = {
            root: paths for root, paths in candidates.items() if self._has_onednn_header(paths)
        }

    @cached_property
    def summaries(self) -> tuple[HeaderRoot, ...]:
        return tuple(
            HeaderRoot(
                path=root or ".",
                version=next(iter(self.list_versions(root)), None),
                files=len(paths),
                whole=not self.list_missing_includes(root),
                package=self._inventory.get_owner_name(paths[0]),
            )
            for root, paths in self.paths_by_root.items()
        )

    def get_owner(self, root: str) -> Package | None:
        return self._inventory.file_tree.get_owner(self.paths_by_root[root][0])

    def list_versions(self, root: str) -> list[str]:
        versions = (self._inventory.headers[path].version for path in self.paths_by_root[root])
        return list(dict.fromkeys(filter(None, versions)))

    def list_missing_includes(self, root: str) -> list[tuple[str, str]]:
        """Return (header path, included name) for each include that `root` cannot resolve."""
        return [
            (path, name)
            for path in self.paths_by_root[root]
            for name in self._inventory.headers[path].includes
            if not (self._has_file(posixpath.dirname(path), name) or self._has_file(root, name))
        ]

    def is_packaged(self, root: str) -> bool:
        """Return whether `root` belongs to a package, as opposed to being added by hand."""
        return self._inventory.is_archive or self.get_owner(root) is not None

    def is_root_for(self, root: str, onednn: OneDNN) -> bool:
        """Return whether `root` has the headers of `onednn`.

        A package's headers belong to its own oneDNN, and a prefix's to the oneDNN in its lib/.
        """
        library_path = onednn.path or ""
        library_directory = posixpath.dirname(library_path)
        is_prefix_library = onednn.linkage == "shared" and library_directory in ("lib", "lib64")
        if is_prefix_library and root.split("/")[0] == "include":
            return True
        if self.get_owner(root) is self._inventory.file_tree.get_owner(library_path):
            return True
        # Headers that were added by hand have no owner, so their directory decides.
        if root in ("include/onednn", "include/mkldnn"):
            is_same_package = library_directory == "lib"
        else:
            directory = root.rpartition("/include/")[0]
            is_same_package = bool(directory) and library_path.startswith(f"{directory}/")
        return is_same_package and not self.is_packaged(root)

    def is_abi_compatible(self, root: str, onednn: OneDNN) -> bool:
        """Return whether the structs in `root` are known to have the layout of `onednn`'s."""
        versions = self.list_versions(root)
        abi_groups = {get_abi_group(version) for version in (*versions, onednn.version or "")}
        return bool(versions) and len(abi_groups) == 1 and None not in abi_groups

    def find_including_header(self, owner: Package | None) -> tuple[str, str] | None:
        """Return a header of `owner` that includes a main oneDNN header, and the included name.

        A directory that includes oneDNN's SYCL or OpenCL API is a GPU backend, as PyTorch's
        `xpu/detail` is. No consumer of a CPU build can compile it, so it is skipped.
        """
        inventory = self._inventory
        package_headers = inventory.iter_texts(
            lambda path: (
                path.endswith(HEADER_SUFFIXES)
                and path not in inventory.headers
                and inventory.file_tree.get_owner(path) is owner
            )
        )
        includes = [
            (path, name) for path, text in package_headers for name in parse_onednn_includes(text)
        ]
        gpu_directories = {
            posixpath.dirname(path)
            for path, name in includes
            if posixpath.basename(name).startswith(_GPU_HEADER_PREFIXES)
        }
        for path, name in includes:
            is_for_cpu = posixpath.dirname(path) not in gpu_directories
            if is_for_cpu and posixpath.basename(name) in _MAIN_HEADERS:
                return path, name
        return None

    def _has_onednn_header(self, paths: list[str]) -> bool:
        """Frameworks have their own headers with similar names, such as mkldnn_convolution.h."""
        return any(
            posixpath.basename(path) in _MAIN_HEADERS
            or _is_api_directory(posixpath.dirname(path))
            or self._inventory.headers[path].version
            for path in paths
        )

    def _has_file(self, directory: str, name: str) -> bool:
        file_tree = self._inventory.file_tree
        return bool(file_tree.resolve(file_tree.get_install_path(posixpath.join(directory, name))))


def _is_api_directory(directory: str) -> bool:
    return f"/{directory}".endswith(f"/{_API_DIRECTORY}")
