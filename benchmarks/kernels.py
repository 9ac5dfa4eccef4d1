"""Compare the kernels that two builds of one release emit, on each instruction set of the host.

[ONEDNN_RELEASE=2.6.3] python benchmarks/kernels.py CHANNEL_DIR BASELINE_BUILD_DIR

benchmarks/build.py calls this. It exits with 1 if a kernel or an exported symbol differs.
"""

import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import benchdnn
from harness import capture_output, print_table

# The flag in /proc/cpuinfo for each value of ONEDNN_MAX_CPU_ISA.
CPU_FLAGS_BY_ISA = {
    "SSE41": "sse4_1",
    "AVX": "avx",
    "AVX2": "avx2",
    "AVX2_VNNI": "avx_vnni",
    "AVX512_CORE": "avx512vl",
    "AVX512_CORE_VNNI": "avx512_vnni",
    "AVX512_CORE_BF16": "avx512_bf16",
    "AVX512_CORE_AMX": "amx_tile",
}
# Template instances of the C++ library, which upstream exports by accident and the recipe hides.
STANDARD_LIBRARY_PATTERN = re.compile(r"_Z(T[ISV]|GVZ?|Z)?N?K?(St|9__gnu_cxx)")
ADDRESS_RANGE = range(0x5500_0000_0000, 0x8000_0000_0000)  # of Linux's heap, libraries and stacks


def list_exported_symbols(lib_directory):
    output = capture_output("nm", "-D", "--defined-only", lib_directory / benchdnn.SONAME)
    symbols = (line.split()[-1] for line in output.splitlines())
    return {symbol for symbol in symbols if not STANDARD_LIBRARY_PATTERN.match(symbol)}


def dump_kernels(isa, lib_directory):
    """Return the code of each kernel that the smoke cases generate, by driver and dump name."""
    kernels = {}
    env = {"ONEDNN_JIT_DUMP": "1", "ONEDNN_MAX_CPU_ISA": isa, "OMP_WAIT_POLICY": "passive"}
    for driver, cases in benchdnn.select_smoke_cases(lib_directory).items():
        with tempfile.TemporaryDirectory(dir="/dev/shm") as dump_directory:
            # Mode R only runs a case. Some RNN cases fail in it, on upstream's own build too.
            args = f"--{driver}", "--mode=C" if driver == "rnn" else "--mode=R", *cases
            result = benchdnn.run_benchdnn(lib_directory, *args, cwd=dump_directory, **env)
            if result.returncode:
                sys.exit(f"{driver} failed on {isa} with {lib_directory}:\n{result.stdout[-2000:]}")
            for path in Path(dump_directory).iterdir():
                kernels[f"{driver} {path.stem}"] = path.read_bytes()
    return kernels


def is_equal_except_addresses(actual, expected):
    def is_address(offset):
        values = (
            int.from_bytes(code[offset : offset + 8], "little") for code in (actual, expected)
        )
        return all(value in ADDRESS_RANGE for value in values)

    if actual == expected or len(actual) != len(expected):
        return actual == expected
    offsets = (offset for offset in range(len(actual)) if actual[offset] != expected[offset])
    return all(any(map(is_address, range(max(offset - 5, 0), offset + 1))) for offset in offsets)


def compare_libraries(toolkit_lib, baseline_lib):
    """Print the number of differences, and return whether there are none."""
    cpu_flags, rows = Path("/proc/cpuinfo").read_text().split(), []
    for isa in (isa for isa, flag in CPU_FLAGS_BY_ISA.items() if flag in cpu_flags):
        with ThreadPoolExecutor() as executor:
            actual, expected = executor.map(partial(dump_kernels, isa), (toolkit_lib, baseline_lib))
        differences = (actual.keys() ^ expected.keys()) | {
            name
            for name in actual.keys() & expected.keys()
            if not is_equal_except_addresses(actual[name], expected[name])
        }
        print(isa, len(expected), *sorted(differences)[:20], sep="\n  ", file=sys.stderr)
        rows.append([isa, len(expected), len(differences)])
    actual, expected = map(list_exported_symbols, (toolkit_lib, baseline_lib))
    rows.append(["exported symbols", len(expected), len(actual ^ expected)])
    print_table([f"oneDNN {benchdnn.RELEASE}", "in the baseline", "that differ"], rows)
    return all(total_count and not difference_count for _, total_count, difference_count in rows)


def main():
    channel, baseline_build = map(Path, sys.argv[1:] or sys.exit(__doc__))
    with tempfile.TemporaryDirectory() as temp_directory:
        libraries = benchdnn.copy_libraries_to_compare(
            channel, baseline_build, Path(temp_directory)
        )
        sys.exit(not compare_libraries(*libraries))


if __name__ == "__main__":
    main()
