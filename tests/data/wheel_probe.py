"""Run the code in argv[1], then a gemm through onednn_kit.load(), and print a JSON report."""

import ctypes
import json
import re
import sys
from pathlib import Path

import onednn_kit

SIZE = 96
NO_TRANSPOSE = ord("N")


def is_gemm_correct(library):
    a, b = ([float(index % modulus - 2) for index in range(SIZE * SIZE)] for modulus in (7, 5))
    matrix_type, size = ctypes.c_float * (SIZE * SIZE), ctypes.c_int64(SIZE)
    alpha, beta, product = ctypes.c_float(1), ctypes.c_float(0), matrix_type()
    operands = matrix_type(*a), size, matrix_type(*b), size, beta, product, size
    status = library.dnnl_sgemm(NO_TRANSPOSE, NO_TRANSPOSE, size, size, size, alpha, *operands)
    positions = (divmod(index, SIZE) for index in range(0, SIZE * SIZE, 13))
    return status == 0 and all(
        product[row * SIZE + column]
        == sum(a[row * SIZE + k] * b[k * SIZE + column] for k in range(SIZE))
        for row, column in positions
    )


def list_mapped_files(name_pattern):
    paths = re.findall(r" (/.*)", Path("/proc/self/maps").read_text())
    return sorted({path for path in paths if re.match(name_pattern, Path(path).name)})


report = {"error": None}
try:
    exec(sys.argv[1])
    report["is_correct"] = is_gemm_correct(onednn_kit.load())
    report["variant"] = onednn_kit.get_variant()
except onednn_kit.LoadError as error:
    report["error"] = str(error)
report["runtimes"] = list_mapped_files(r"lib(gomp|iomp5|omp)\b")
report["blas"] = [Path(path).name for path in list_mapped_files(r"lib\w*(blas|mkl)")]
report["onednn"] = list_mapped_files("libdnnl")
ctypes.CDLL(None).fflush(None)
print(json.dumps(report), flush=True)
