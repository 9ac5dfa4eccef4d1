"""Check the variant by the binary's behavior, not by its build flags. Linux only.

Each `_get_*_error` function returns a failure message, or None if the check passes.
"""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from consumers import CheckResult, Package, run_command, summarize_failure
from emulation import OLDEST_CPU, SVE_CPUS
from loaded import detect_openmp_family

CPU_RUNTIMES = {"1": "SEQ", "2": "OMP", "4": "TBB", "8": "THREADPOOL"}
PRIMITIVES = {  # those that every release since 2.5 has
    "BATCH_NORMALIZATION", "BINARY", "CONCAT", "CONVOLUTION", "DECONVOLUTION", "ELTWISE",
    "INNER_PRODUCT", "LAYER_NORMALIZATION", "LRN", "MATMUL", "POOLING", "PRELU", "REDUCTION",
    "REORDER", "RESAMPLING", "RNN", "SHUFFLE", "SOFTMAX", "SUM",
}  # fmt: skip
# The newest symbol versions in GCC 7.2's libstdc++ and libgcc_s, as in manylinux_2_28.
MAX_CXX_VERSIONS = {"GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}
_OPTION_IGNORED = "the CMake option had no effect"
ProbeOutput = dict[str, list[str]]  # the values that projects/probe printed, by key


def check_binary(
    package: Package, glibc: str | None, build_directory: Path
) -> Iterator[CheckResult]:
    """Run the probe, and check its output. `glibc` is the newest that a binary may require."""
    variant, probe_path = package.variant, build_directory / "bin/probe"
    probe_args, fork_env = [], {}
    if variant and variant["openmp_family"] and (package.lib.parent / "conda-meta").is_dir():
        # In a conda environment, any other library built by gcc must load the same runtime.
        probe_args.append(build_directory / "bin/libneighbour.so")
    if variant and (variant["survives_fork"] or variant["openmp_family"]):
        fork_env["PROBE_FORK"] = "direct" if variant["survives_fork"] else "paused"
    exit_code, output = run_command(*package.get_launcher(), probe_path, *probe_args, **fork_env)
    yield "gemm-numbers", summarize_failure(exit_code, output)
    if package.emulator and package.emulator.cpu == OLDEST_CPU:
        yield "armv8.0", summarize_failure(exit_code, output)
    if exit_code:
        return
    probe = _parse_probe_output(output)
    library = Path(probe["library"][0])
    yield "openmp-runtime", _get_runtime_error(variant, package.openmp_banners, probe, library)
    if variant:
        yield "threads", _get_thread_error(variant, probe)
        yield "blas", _get_blas_error(variant, probe, library)
        yield "pytorch-apis", _get_api_error(library, package, variant["apis"])
        yield "primitives", _get_primitive_error(variant["primitives"], probe["primitive"])
    if variant and package.emulator:
        yield "sve", _get_sve_error(package, probe_path, variant["primitives"])
    if fork_env:
        yield "fork", None if probe["fork"] == ["works"] else "a forked child cannot call oneDNN"
    dependency_paths = [package.lib / name for name in (variant["shipped"] if variant else ())]
    paths = [path for path in (library, *dependency_paths) if path.exists()]
    if glibc:
        errors = (_get_glibc_error(path, glibc) for path in paths)
        yield "glibc", "; ".join(filter(None, errors)) or None
    if variant and variant["supports_host_compiler"]:
        yield "cxx-runtime", "; ".join(filter(None, map(_get_cxx_runtime_error, paths))) or None


def run_readelf(*args: str | Path) -> str:
    readelf = os.environ.get("READELF", "readelf")
    exit_code, output = run_command(readelf, "--wide", *args, LC_ALL="C")
    if exit_code:
        raise RuntimeError(f"readelf failed: {output}")
    return output


def find_new_cxx_imports(path: Path) -> dict[str, str]:
    """Return the version of each imported symbol that is newer than MAX_CXX_VERSIONS."""
    pattern = rf"UND (\S+)@({'|'.join(MAX_CXX_VERSIONS)})_([\d.]+)"
    return {
        symbol: f"{family}_{version}"
        for symbol, family, version in re.findall(pattern, run_readelf("--dyn-syms", path))
        if _parse_version(version) > MAX_CXX_VERSIONS[family]
    }


def _parse_version(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def _parse_probe_output(output: str) -> ProbeOutput:
    values: ProbeOutput = defaultdict(list)
    for line in output.splitlines():
        key, _, value = line.partition(" ")
        values[key].append(value)
    return values


def _list_needed_libraries(library: Path) -> list[str]:
    return re.findall(r"\(NEEDED\).*\[(.+)\]", run_readelf("--dynamic", library))


def _get_sve_error(
    package: Package, probe_path: Path, enabled_primitives: list[str] | None
) -> str | None:
    """Older releases have only 512-bit kernels, and a subset of the primitives may have none."""
    for bit_count, cpu in SVE_CPUS.items():
        launcher = package.get_launcher(cpu)
        exit_code, output = run_command(*launcher, probe_path, PROBE_ONLY_PRIMITIVES="1")
        if exit_code:
            return f"with {bit_count}-bit SVE, {summarize_failure(exit_code, output)}"
        kernels = _parse_probe_output(output)["kernel"]
        if enabled_primitives or any("sve" in kernel for kernel in kernels):
            return None
    return "the library selects no SVE kernel on a CPU that supports SVE"


def _get_runtime_error(
    variant: dict[str, Any] | None, banners: dict[str, str], probe: ProbeOutput, library: Path
) -> str | None:
    families_by_path = {path: detect_openmp_family(path, banners) for path in probe["openmp"]}
    families = list(families_by_path.values())
    labels = (f"{Path(path).name} ({family})" for path, family in families_by_path.items())
    mapped = ", ".join(labels) or "none"
    if len(families) > 1:
        return f"the process maps {len(families)} OpenMP runtimes: {mapped}"
    if not variant:
        return None
    cpu_runtime = CPU_RUNTIMES.get(probe["cpu_runtime"][0], "an unknown runtime")
    if cpu_runtime != variant["cpu_runtime"]:
        return f"the library is built for {cpu_runtime}, not the declared {variant['cpu_runtime']}"
    family, soname = variant["openmp_family"], variant["openmp_soname"]
    if families != ([family] if family else []):
        return f"the declared OpenMP runtime is {family or 'none'}, but the process maps {mapped}"
    if family and soname not in (needed := _list_needed_libraries(library)):
        return f"the library is not linked to the declared {soname}; it needs {', '.join(needed)}"
    if probe["GOMP_parallel"] != probe["openmp"]:
        return f"GOMP_parallel resolves to {probe['GOMP_parallel'] or 'nothing'}, expected {mapped}"
    return None


def _get_thread_error(variant: dict[str, Any], probe: ProbeOutput) -> str | None:
    thread_count = int(probe["threads"][0])
    if variant["cpu_runtime"] == "SEQ":
        return f"the sequential variant ran {thread_count} threads" if thread_count > 1 else None
    has_one_cpu = sys.platform == "linux" and len(os.sched_getaffinity(0)) == 1
    if thread_count < 2 and not (has_one_cpu and variant["cpu_runtime"] == "TBB"):
        return "the work ran on one thread, expected at least two"
    if probe["matching_threads"] not in ([], ["2"]):
        return "oneDNN's runtime and a gcc -fopenmp library report different thread numbers"
    return None


def _get_blas_error(variant: dict[str, Any], probe: ProbeOutput, library: Path) -> str | None:
    blas_name, symbols = variant["blas_library"], ["cblas_sgemm"]
    if variant["blas_in_wheel"] and (library.parent.parent / "kit.json").exists():
        blas_name, symbol_prefix = variant["blas_in_wheel"]
        symbols = [f"{symbol_prefix}cblas_sgemm"]
    if not blas_name:
        if providers := probe["cblas_sgemm"] or probe["scipy_cblas_sgemm"]:
            return f"no BLAS is declared, but gemm resolved to {Path(providers[0]).name}"
        return None
    if variant["blas_vendor"] == "MKL":
        symbols += ["cblas_gemm_s8u8s32"]
        # The CPU determines which primitives pack their weights, so check the import, not a call.
        if "UND cblas_sgemm_compute" not in run_readelf("--dyn-syms", library):
            return f"lib{blas_name} is declared, but the library does not use MKL's packed gemm"
    elif probe["blas_in_parallel_region"]:
        return "a parallel region called the CBLAS, whose own threads would oversubscribe the cores"
    for symbol in symbols:
        if not probe[symbol]:
            return (
                f"lib{blas_name} is declared, but oneDNN never called {symbol}: {_OPTION_IGNORED}"
            )
        provider = Path(probe[symbol][0]).name
        sonames = [n for n in _list_needed_libraries(library) if n.startswith(f"lib{blas_name}.so")]
        # libcblas.so.3 is a symbolic link to whichever BLAS is installed.
        if not sonames or not (provider in sonames or variant["blas_vendor"] == "ANY"):
            return f"lib{blas_name} is declared, but {symbol} resolved to {provider}"
    return None


def _get_api_error(library: Path, package: Package, apis: list[str]) -> str | None:
    symbol_table = run_readelf("--dyn-syms", library)
    expected_symbols = {"Graph": "dnnl_graph_graph_create"}
    header_directory = package.include / "oneapi/dnnl"
    # x86-64 has the ukernel API since 3.6. On other architectures, dnnl_config.h declares it.
    has_header = (header_directory / "dnnl_ukernel.h").exists()
    is_required = has_header and "X86-64" in run_readelf("--file-header", library)
    config_header = (header_directory / "dnnl_config.h").read_text(errors="replace")
    if is_required or re.search(r"^#define DNNL_EXPERIMENTAL_UKERNEL", config_header, re.M):
        expected_symbols["ukernel"] = "dnnl_brgemm_create"
    errors = [
        f"the {api} API is off"
        for api, symbol in expected_symbols.items()
        if api in apis and symbol not in symbol_table
    ]
    return "; ".join(errors) or None


def _get_primitive_error(enabled: list[str] | None, working: list[str]) -> str | None:
    """`enabled` is None if the library must have every primitive."""
    expected = set(enabled or PRIMITIVES) - {"SDPA"}  # only the Graph API can call SDPA
    if missing := sorted(expected - set(working)):
        return f"the library has no working {', '.join(missing)}"
    if enabled and set(working) >= PRIMITIVES > expected:
        subset = ", ".join(enabled)
        return f"the library has every primitive, expected only {subset}: {_OPTION_IGNORED}"
    return None


def _get_cxx_runtime_error(path: Path) -> str | None:
    imports = [f"{symbol}@{version}" for symbol, version in find_new_cxx_imports(path).items()]
    if not imports:
        return None
    return (
        f"{path.name} imports {', '.join(imports)}, so a compiler with an older C++ runtime "
        "cannot link it. Build the package again"
    )


def _get_glibc_error(path: Path, glibc: str) -> str | None:
    imports = re.findall(r"UND (\S+)@GLIBC_([\d.]+)", run_readelf("--dyn-syms", path))
    symbol, version = max(imports, key=lambda entry: _parse_version(entry[1]), default=("", "0"))
    if _parse_version(version) <= _parse_version(glibc):
        return None
    return f"{path.name} needs {symbol} from glibc {version}, newer than the declared {glibc}"
