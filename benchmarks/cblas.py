"""Measure whether a CBLAS with its own threads oversubscribes the CPUs in a parallel region.

python benchmarks/cblas.py CHANNEL_DIR
"""

import sys
import tempfile
from pathlib import Path

import benchdnn
from harness import BENCHMARKS_DIRECTORY, CONTEXT, capture_output, print_table

from toolkit.consumers.post_build import create_compiler_env

# For each row: the gemm function to call, and environment variables.
CASES = {
    "OpenBLAS, as upstream would call it": ("blas", {}),
    "the same with `OPENBLAS_NUM_THREADS=1`": ("blas", {"OPENBLAS_NUM_THREADS": "1"}),
    "`gomp_cblas`": ("dnnl", {}),
}
MATRIX_SIZES = "96", "256", "512"


def iter_rows(channel, work_directory):
    lib_directory = benchdnn.install_variant("gomp_cblas", channel, work_directory)
    executable = work_directory / "cblas"
    flags = "-O2", "-fopenmp", f"-I{lib_directory}/../include", "-o", executable
    link_flags = f"-L{lib_directory}", "-ldnnl", "-l:libcblas.so.3", f"-Wl,-rpath,{lib_directory}"
    compiler = create_compiler_env(CONTEXT)["CC"]
    capture_output(compiler, BENCHMARKS_DIRECTORY / "cblas.c", *flags, *link_flags)
    for label, (gemm, env) in CASES.items():
        results = (
            benchdnn.run_with_library(lib_directory, executable, size, gemm, **env)
            for size in MATRIX_SIZES
        )
        yield [label, *(result.stdout.strip() for result in results)]


def main():
    (channel,) = sys.argv[1:] or sys.exit(__doc__)
    header = ["ms for 64 gemm calls", *(f"{size} square" for size in MATRIX_SIZES)]
    with tempfile.TemporaryDirectory() as temp_directory:
        print_table(header, iter_rows(Path(channel), Path(temp_directory)))


if __name__ == "__main__":
    main()
