"""Collect the secrets and absolute paths in an artifact's text files, while it is streamed."""

import posixpath
import re
from typing import NamedTuple

from toolkit.artifacts import Archive, CondaPackage, Member
from toolkit.artifacts.file_tree import MAX_TEXT_BYTES
from toolkit.binary.library_names import LIBRARY_NAME_PATTERN
from toolkit.core.redaction import find_secrets

# The Linux directories that mean the same on a user's host as on the build host.
SYSTEM_PATH_PATTERN = re.compile(
    r"/(usr(?!/src)|lib\w*|s?bin|etc|dev|proc|sys|opt/(rocm|miopen|cuda|nvidia|amdgpu)[\w.-]*)(/|$)"
)
_ABSOLUTE_PATH_PATTERN = re.compile(
    r"""(?:^|[\s"'=;(,]|-[ILB]|(?<=[A-Z]):)(/[\w.+@~-]+/[\w.+@~/-]*)"""
)
_COMMENT_PATTERN = re.compile(r"(?m)(?:^|\s)#.*")
_MANIFEST_SUFFIXES = ("info/paths.json", "info/files", ".dist-info/RECORD")
_MAX_PATHS_PER_FILE = 20
_MAX_SECRET_LENGTH = 8192
_MIN_LARGE_LIBRARY_BYTES = _CHUNK_SIZE = 1 << 20


class SecretOccurrence(NamedTuple):
    """The position of a secret. Its value is never stored."""

    path: str
    secret_type: str  # such as "an access key"
    line_number: int


class TextScan:
    """Pass `visit` to the archive's `Inventory`, which calls it for each regular file."""

    def __init__(self, archive: Archive) -> None:
        self._is_conda_package = isinstance(archive, CondaPackage)
        self.secrets: list[SecretOccurrence] = []  # in the package metadata
        # The absolute paths outside the system directories, for each CMake or pkg-config file.
        self.absolute_paths: dict[str, list[str]] = {}

    def visit(self, member: Member) -> None:
        if self._is_metadata(member.path):
            if not member.path.endswith(_MANIFEST_SUFFIXES):
                self.secrets += _find_member_secrets(member)
        elif member.path.endswith((".cmake", ".pc")) and not _is_cmake_module(member.path):
            if paths := _find_absolute_paths(member.read_text()):
                self.absolute_paths[member.path] = paths
        elif not self._is_conda_package and not _is_large_library(member):
            _validate_checksum(member)  # the inventory does this for a large library

    def _is_metadata(self, path: str) -> bool:
        root_name = path.partition("/")[0]
        return root_name == "info" if self._is_conda_package else root_name.endswith(".dist-info")


def _is_cmake_module(path: str) -> bool:
    """A find module lists candidate directories, which need not exist, unlike a config file."""
    return posixpath.basename(path).startswith("Find") or "/Modules" in path


def _is_large_library(member: Member) -> bool:
    is_large = member.size >= _MIN_LARGE_LIBRARY_BYTES
    return is_large and bool(LIBRARY_NAME_PATTERN.fullmatch(member.path))


def _validate_checksum(member: Member) -> None:
    """Read `member` to its end, which raises an error for a CRC that pip would reject."""
    with member.open() as stream:
        while stream.read(_CHUNK_SIZE):
            pass


def _find_absolute_paths(text: str) -> list[str]:
    paths = dict.fromkeys(_ABSOLUTE_PATH_PATTERN.findall(_COMMENT_PATTERN.sub("", text)))
    return [path for path in paths if not SYSTEM_PATH_PATTERN.match(path)][:_MAX_PATHS_PER_FILE]


def _find_member_secrets(member: Member) -> list[SecretOccurrence]:
    """Return the first secret of each type. A recipe's files have any size, so read in chunks."""
    occurrences: dict[str, SecretOccurrence] = {}
    line_offset, overlap = 0, ""
    with member.open() as stream:
        while chunk := stream.read(MAX_TEXT_BYTES):
            text = overlap + chunk.decode("latin-1")
            for secret_type, line_number in find_secrets(text):
                occurrence = SecretOccurrence(member.path, secret_type, line_offset + line_number)
                occurrences.setdefault(secret_type, occurrence)
            overlap = text[-_MAX_SECRET_LENGTH:]
            line_offset += text.count("\n") - overlap.count("\n")
    return list(occurrences.values())
