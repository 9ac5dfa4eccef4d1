"""Parse a member of a file tree as a library or an executable."""

import contextlib
import posixpath
from collections.abc import Callable, Iterator

from toolkit.artifacts.file_tree import CorruptArtifactError, FileTree, Member, Stream
from toolkit.binary.elf import ELF_MAGIC
from toolkit.binary.elf.metadata import is_object_file, read_elf
from toolkit.binary.exports import iter_exports
from toolkit.binary.formats import HEAD_BYTES, detect_format
from toolkit.binary.library_names import LIBRARY_NAME_PATTERN
from toolkit.binary.macho.metadata import read_macho
from toolkit.binary.metadata import Binary, Format
from toolkit.binary.pe.image import DOS_MAGIC
from toolkit.binary.pe.metadata import read_pe
from toolkit.binary.reader import FormatError

_READERS = {Format.ELF: read_elf, Format.MACH_O: read_macho, Format.PE: read_pe}


def read_binary(
    file_tree: FileTree,
    member: Member,
    on_other_file: Callable[[bytes, Stream], None] | None = None,
) -> Binary | None:
    """Return None unless `member` is a library or an executable, which may be corrupt.

    For a file of any other format, `on_other_file` receives its first bytes and the open stream.
    """
    binary_format = None
    try:
        with member.open() as stream:
            head = stream.read(HEAD_BYTES)
            if not (binary_format := detect_format(head)):
                if on_other_file:
                    on_other_file(head, stream)
                return _detect_invalid_library(member.path, head[:20])
            if binary_format is Format.ELF and is_object_file(head):
                return None
            with file_tree.open_descriptor(member, head, stream) as descriptor:
                return _READERS[binary_format](descriptor, member.path)
    except FormatError as error:
        corruption = str(error)
    except CorruptArtifactError as error:
        corruption = error.reason
    return Binary(member.path, binary_format or _infer_format(member.path), corruption=corruption)


@contextlib.contextmanager
def open_binary(file_tree: FileTree, member: Member) -> Iterator[int]:
    """Open a file descriptor for a member that `read_binary` has recognized."""
    with member.open() as stream, file_tree.open_descriptor(member, b"", stream) as descriptor:
        yield descriptor


def read_exports(
    file_tree: FileTree, member: Member, binary_format: Format
) -> Iterator[tuple[str, bool]]:
    """Yield (name, is weak) for each export. Stop at corrupt data, which `read_binary` reports."""
    with (
        contextlib.suppress(FormatError, CorruptArtifactError),
        open_binary(file_tree, member) as descriptor,
    ):
        yield from iter_exports(descriptor, binary_format)


def _infer_format(path: str) -> Format:
    if path.lower().endswith((".dll", ".pyd")):
        return Format.PE
    return Format.MACH_O if path.endswith((".dylib", "-darwin.so")) else Format.ELF


def _detect_invalid_library(path: str, head: bytes) -> Binary | None:
    """Return a corrupt `Binary` if a file in no binary format has the name of a library.

    A text file is valid: it is a linker script, or a symlink that was stored in a wheel. So is
    `._NAME`, in which macOS stores the extended attributes of NAME.
    """
    is_truncated_magic = ELF_MAGIC.startswith(head) or DOS_MAGIC.startswith(head)
    is_text = head.isascii() and b"\0" not in head and not is_truncated_magic
    if is_text or not LIBRARY_NAME_PATTERN.fullmatch(path):
        return None
    if posixpath.basename(path).startswith("._"):
        return None
    binary_format = _infer_format(path)
    article = "an" if binary_format is Format.ELF else "a"
    corruption = f"it is not {article} {binary_format} file" if head else "it is empty"
    return Binary(path, binary_format, corruption=corruption)
