"""In a wheel, this file is replaced with a copy of `toolkit/core/loaded_libraries.py`."""

from toolkit.core.loaded_libraries import detect_openmp_family, read_mappings

__all__ = ["detect_openmp_family", "read_mappings"]
