"""The directories and DLLs that the Python code of Windows packages passes to the loader.

The code is not run, so they are inferred from its calls and string literals. A file that calls
`os.add_dll_directory` adds its own directory and those that it names. A file that calls ctypes
opens by path the DLLs of its package that it names, or with `*.dll` all DLLs in those directories.
"""

import posixpath
import re
from collections.abc import Iterator

from toolkit.binary.metadata import Binary, Format
from toolkit.diagnose.analysis.inventory import Inventory

_ADD_DIRECTORY_PATTERN = re.compile(r"add_dll_directory|(?:Add|Set)DllDirectory")
_OPEN_LIBRARY_PATTERN = re.compile(r"CDLL|WinDLL|LoadLibrary|load_library")
_DLL_SUFFIX_TEST_PATTERN = re.compile(r"""(endswith\(|suffix *== *)["']\.dll["']""")
_COMMENT_PATTERN = re.compile(r"(?m)^[ \t]*#.*")
_STRING_LITERAL_PATTERN = re.compile(r"""["']([\w.*+{}%/\\:-]{1,200})(?=["'])""")


class DllDirectories:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._dlls_by_directory: dict[str, list[Binary]] = {}
        for binary in inventory.binaries.values():
            if binary.format is Format.PE and not binary.is_executable:
                directory = posixpath.dirname(binary.path)
                self._dlls_by_directory.setdefault(directory, []).append(binary)
        self._directories_by_package: dict[object, dict[str, None]] = {}  # ordered sets
        self.opened_dlls: dict[Binary, None] = {}
        if self._dlls_by_directory:
            for path, text in self._iter_sources():
                self._scan_source(path, text)

    def get_search_path(self, binary: Binary) -> tuple[str, ...]:
        """Return all added directories, with those that `binary`'s package adds first.

        An added directory applies to the entire process.
        """
        package_key = self._get_package_key(binary.path)
        directories = dict(self._directories_by_package.get(package_key, {}))
        for added_directories in self._directories_by_package.values():
            directories |= added_directories
        return tuple(map(self._inventory.file_tree.get_install_path, directories))

    def _get_package_key(self, path: str) -> object:
        """Return the owner of `path`, or else its top-level name: `a.libs` belongs to `a`."""
        top_level_name = path.rpartition("site-packages/")[2].partition("/")[0]
        return self._inventory.file_tree.get_owner(path) or top_level_name.partition(".")[0]

    def _iter_sources(self) -> Iterator[tuple[str, str]]:
        """Yield the Python files in or above a DLL's directory, and their packages' __init__.py."""
        ancestors = {""}
        for directory in self._dlls_by_directory:
            while directory not in ancestors:
                ancestors.add(directory)
                directory = posixpath.dirname(directory)

        def is_candidate(path: str) -> bool:
            directory, name = posixpath.split(path)
            is_package_init = name == "__init__.py" and posixpath.dirname(directory) in ancestors
            return name.endswith(".py") and (directory in ancestors or is_package_init)

        return self._inventory.iter_texts(is_candidate)

    def _scan_source(self, path: str, text: str) -> None:
        if not any(keyword in text for keyword in ("dll", "Dll", "DLL", "ctypes")):
            return
        text = _COMMENT_PATTERN.sub("", text)
        adds_directory = _ADD_DIRECTORY_PATTERN.search(text)
        opens_library = _OPEN_LIBRARY_PATTERN.search(text)
        if not (adds_directory or opens_library):
            return
        path_components = {
            component
            for literal in _STRING_LITERAL_PATTERN.findall(text)
            for component in re.split(r"[/\\]", literal.lower())
        }
        has_dll_glob = "*.dll" in path_components or _DLL_SUFFIX_TEST_PATTERN.search(text)
        package_key = self._get_package_key(path)
        for directory, dlls in self._dlls_by_directory.items():
            package_dlls = [dll for dll in dlls if self._get_package_key(dll.path) == package_key]
            *_, parent_name, name = f"/{directory.lower()}".split("/")
            is_named = name in path_components and (package_dlls or parent_name in path_components)
            is_referenced = is_named or directory == posixpath.dirname(path)
            if adds_directory and is_referenced:
                self._add_directory(package_key, directory)
            for dll in package_dlls if opens_library else ():
                file_name = dll.name.lower()
                is_listed = path_components & {file_name, file_name.removesuffix(".dll")}
                if file_name.endswith(".dll") and (is_listed or (is_referenced and has_dll_glob)):
                    self.opened_dlls[dll] = None
                    self._add_directory(package_key, directory)  # a loaded DLL is found by name

    def _add_directory(self, package_key: object, directory: str) -> None:
        self._directories_by_package.setdefault(package_key, {})[directory] = None
