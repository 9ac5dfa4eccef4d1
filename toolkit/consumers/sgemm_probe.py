"""A script that multiplies two matrices with oneDNN, and prints a report as JSON.

Usage: sgemm_probe.py LIBRARY, or sgemm_probe.py SITE_PACKAGES VARIANT
"""

import ctypes
import importlib
import json
import sys

from _onednn_loaded import read_mappings  # type: ignore[import-not-found]  # see core.probes

SIZE = 128  # large enough for oneDNN to start its threads
PERIOD = 7  # the rows of the input repeat with this period


def main(path: str, variant: str | None = None) -> dict[str, object]:
    if variant:
        sys.path.insert(0, path)
        dnnl = importlib.import_module("onednn_kit").load(variant)
    else:
        dnnl = ctypes.CDLL(path)
    dnnl.dnnl_version.restype = ctypes.POINTER(ctypes.c_int * 3)
    # The values are small integers, so the product is exact.
    rows = [[(3 * i + j) % PERIOD - 3 for j in range(SIZE)] for i in range(SIZE)]
    matrix_type = ctypes.c_float * SIZE**2
    matrix, product = matrix_type(*(value for row in rows for value in row)), matrix_type()
    size, alpha, beta = ctypes.c_int64(SIZE), ctypes.c_float(1), ctypes.c_float(0)
    transpose_flags = ctypes.c_char(b"N"), ctypes.c_char(b"T")
    status = dnnl.dnnl_sgemm(
        *transpose_flags, size, size, size, alpha, matrix, size, matrix, size, beta, product, size
    )
    dot_products = [[sum(map(int.__mul__, x, y)) for y in rows[:PERIOD]] for x in rows[:PERIOD]]
    expected = [dot_products[i % PERIOD][j % PERIOD] for i in range(SIZE) for j in range(SIZE)]
    return {
        "version": ".".join(map(str, dnnl.dnnl_version().contents)),
        "correct": status == 0 and list(product) == expected,
        "mapped": sorted({mapped_path for _, _, _, mapped_path, _ in read_mappings()}),
    }


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
