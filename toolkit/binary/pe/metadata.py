"""Extract a `Binary` from a PE file."""

from dataclasses import replace
from functools import partial

from toolkit.binary.library_detection import DETECTION_SYMBOL_PREFIXES, add_detected_libraries
from toolkit.binary.metadata import Binary, Format, Slice
from toolkit.binary.pe.image import PeImage
from toolkit.binary.reader import FormatError


def read_pe(descriptor: int, path: str) -> Binary | None:
    """Return None for a file without machine code.

    If the file is corrupt after its headers, return the readable part with `corruption` set.
    """
    image = PeImage(descriptor)
    if image.is_portable_dotnet:
        return None
    binary = Binary(path, Format.PE, is_executable=not image.is_library)
    if image.is_packed:
        return replace(binary, corruption="it is packed with UPX", is_packed=True)
    try:
        binary = _add_linkage(binary, image)
        return _add_libraries(binary, image)
    except FormatError as error:
        return replace(binary, corruption=str(error))


def _add_linkage(binary: Binary, image: PeImage) -> Binary:
    """The target of a forwarded export is optional: it loads only if that export is imported."""
    libraries = list(image.iter_imported_libraries())
    imported_names = [library.name for library in libraries]
    needed = tuple(dict.fromkeys([*imported_names, *image.list_forwarding_targets()]))
    required = {library.name for library in libraries if not library.is_delay_loaded}
    return replace(
        binary,
        slices=(Slice(image.architecture, needed),),
        needed=needed,
        optional_needed=frozenset(needed) - required,
    )


def _add_libraries(binary: Binary, image: PeImage) -> Binary:
    binary = add_detected_libraries(
        binary,
        image,
        image.find_exports(DETECTION_SYMBOL_PREFIXES),
        image.find_imports(DETECTION_SYMBOL_PREFIXES),
        partial(image.find_pointers, image.get_data_spans(), base=image.image_base),
    )
    if binary.openmp and binary.is_openmp_runtime and not binary.openmp.version:
        return replace(binary, openmp=replace(binary.openmp, version=image.read_file_version()))
    return binary
