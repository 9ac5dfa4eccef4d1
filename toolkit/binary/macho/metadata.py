"""Extract a `Binary` from a Mach-O file."""

from collections import Counter
from dataclasses import replace
from functools import partial

from toolkit.binary.library_detection import DETECTION_SYMBOL_PREFIXES, add_detected_libraries
from toolkit.binary.macho.image import MH_EXECUTE, MachOImage, read_slices
from toolkit.binary.metadata import Binary, Format, Slice
from toolkit.binary.reader import FormatError

_FIRST_SDK, _FIRST_STRICT_SDK = (10, 0), (15, 0)


def read_macho(descriptor: int, path: str) -> Binary | None:
    """Return None if dyld cannot load the file type. A universal file's slices are merged."""
    if not (images := read_slices(descriptor)):
        return None
    needed = dict.fromkeys(name for image in images for name in image.needed)
    required = {
        name for image in images for name, is_optional in image.needed.items() if not is_optional
    }
    binary = Binary(
        path,
        Format.MACH_O,
        slices=tuple(
            Slice(image.architecture, tuple(image.needed), image.min_macos) for image in images
        ),
        is_executable=images[0].file_type == MH_EXECUTE,
        needed=tuple(needed),
        optional_needed=frozenset(needed.keys() - required),
        soname=images[0].install_name,
        rpath=tuple(dict.fromkeys(entry for image in images for entry in image.rpaths)),
    )
    try:
        for image in images:
            binary = _add_libraries(_add_load_errors(binary, image), image)
    except FormatError as error:
        return replace(binary, corruption=str(error))
    return binary


def _add_load_errors(binary: Binary, image: MachOImage) -> Binary:
    """dyld selects its checks by the SDK version that the file was linked with.

    It treats the version 0.0, which means unknown, as the newest.
    """
    if not image.sdk_version or _FIRST_SDK <= image.sdk_version < _FIRST_STRICT_SDK:
        return binary
    if duplicates := [path for path, count in Counter(image.rpaths).items() if count > 1]:
        reason = f"it has a duplicate LC_RPATH {duplicates[0]}"
    elif image.duplicate_libraries:
        reason = f"it links {image.duplicate_libraries[0]} twice"
    else:
        return binary
    return replace(binary, load_error=f"{reason}, an error from macOS 15.4 on")


def _add_libraries(binary: Binary, image: MachOImage) -> Binary:
    if image.is_truncated:
        raise FormatError("it is truncated")
    return add_detected_libraries(
        binary,
        image,
        image.find_exports(DETECTION_SYMBOL_PREFIXES),
        image.find_imports(DETECTION_SYMBOL_PREFIXES),
        partial(image.find_pointers, image.get_data_spans()),
    )
