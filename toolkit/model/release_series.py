"""The table of oneDNN's major version series. The releases of one share an API and a soname."""

import re
from dataclasses import dataclass

from toolkit.core.errors import InputError


@dataclass(frozen=True, eq=False, kw_only=True)
class ReleaseSeries:
    major: int
    min_minor: int = 0  # earlier releases are rejected
    min_minor_reason: str = ""
    tested_versions: tuple[str, ...]  # built and tested by this project, oldest first
    required_headers: tuple[str, ...]  # in each include root
    # The optional APIs that the recipe enables, each with its CMake option.
    optional_apis: dict[str, str]
    primitives: tuple[str, ...]  # the values of ONEDNN_ENABLE_PRIMITIVE
    # CMake options without their prefix, used when the source is not available to read them from.
    boolean_options: tuple[str, ...]
    string_options: tuple[str, ...]

    @property
    def upper_bound(self) -> str:
        """The version constraint for packages that are built against this series."""
        return f"<{self.major + 1}.0a0"


SERIES_3 = ReleaseSeries(
    major=3,
    tested_versions=("3.7.2",),
    required_headers=(
        "dnnl.h", "dnnl.hpp", "oneapi/dnnl/dnnl_config.h", "oneapi/dnnl/dnnl_version.h",
        "oneapi/dnnl/dnnl_graph.hpp",
    ),
    optional_apis={"Graph": "BUILD_GRAPH", "ukernel": "EXPERIMENTAL_UKERNEL"},  # for PyTorch
    primitives=(
        "BATCH_NORMALIZATION", "BINARY", "CONCAT", "CONVOLUTION", "DECONVOLUTION", "ELTWISE",
        "GROUP_NORMALIZATION", "INNER_PRODUCT", "LAYER_NORMALIZATION", "LRN", "MATMUL", "POOLING",
        "PRELU", "REDUCTION", "REORDER", "RESAMPLING", "RNN", "SDPA", "SHUFFLE", "SOFTMAX", "SUM",
    ),
    boolean_options=(
        "BUILD_GRAPH", "DEV_MODE", "ENABLE_CONCURRENT_EXEC", "ENABLE_CPU_ISA_HINTS",
        "ENABLE_GRAPH_DUMP", "ENABLE_ITT_TASKS", "ENABLE_JIT_PROFILING", "ENABLE_MAX_CPU_ISA",
        "ENABLE_MEM_DEBUG", "ENABLE_PRIMITIVE_CACHE", "ENABLE_STACK_CHECKER", "EXPERIMENTAL",
        "EXPERIMENTAL_LOGGING", "EXPERIMENTAL_PROFILING", "EXPERIMENTAL_SPARSE",
        "EXPERIMENTAL_UKERNEL", "VERBOSE", "WERROR",
    ),
    string_options=(
        "ARCH_OPT_FLAGS", "ENABLE_GEMM_KERNELS_ISA", "ENABLE_PRIMITIVE", "ENABLE_PRIMITIVE_CPU_ISA",
        "ENABLE_WORKLOAD",
    ),
)  # fmt: skip

SERIES_2 = ReleaseSeries(
    major=2,
    min_minor=5,
    min_minor_reason="their own mkldnn headers and links conflict with the recipe's",
    tested_versions=("2.6.3",),
    required_headers=(
        "dnnl.h", "dnnl.hpp", "oneapi/dnnl/dnnl_config.h", "oneapi/dnnl/dnnl_version.h",
    ),
    optional_apis={},
    primitives=tuple(
        name for name in SERIES_3.primitives if name not in ("GROUP_NORMALIZATION", "SDPA")
    ),
    boolean_options=(
        "ENABLE_CONCURRENT_EXEC", "ENABLE_CPU_ISA_HINTS", "ENABLE_ITT_TASKS",
        "ENABLE_JIT_PROFILING", "ENABLE_MAX_CPU_ISA", "ENABLE_MEM_DEBUG", "ENABLE_PRIMITIVE_CACHE",
        "ENABLE_STACK_CHECKER", "EXPERIMENTAL", "VERBOSE", "WERROR",
    ),
    string_options=(
        "ARCH_OPT_FLAGS", "ENABLE_PRIMITIVE", "ENABLE_PRIMITIVE_CPU_ISA", "ENABLE_WORKLOAD",
    ),
)  # fmt: skip

RELEASE_SERIES = {str(series.major): series for series in (SERIES_2, SERIES_3)}
DEFAULT_RELEASE = SERIES_3.tested_versions[-1]


def get_release_series(version: str) -> ReleaseSeries:
    if series := RELEASE_SERIES.get(version.partition(".")[0]):
        return series
    major_versions = " or ".join(RELEASE_SERIES)
    raise InputError(f"oneDNN {version} is not supported: expected major version {major_versions}.")


def get_abi_group(version: str) -> str | None:
    """Return a label that releases with interchangeable headers share, or None if none is packaged.

    From 1.3 to the end of 2.x, the public structs kept their size and offsets, and enums only grew.
    In 3.x, each minor release adds functions, so each is a group of its own.
    """
    if not (match := re.match(r"(\d{1,4})\.(\d{1,4})", version)):
        return None
    major, minor = map(int, match.groups())
    if major >= SERIES_3.major:
        return f"{major}.{minor}"
    return "1.3 to 2.7" if (major, minor) >= (1, 3) else None
