"""The categories of code in oneDNN, and the optimization flags of each.

Much of the code runs once, to emit or to select a kernel, and gains little from -O3.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

OPTIMIZATION_LEVELS = ["0", "g", "1", "2", "3"]  # lowest first


class Category(NamedTuple):
    name: str  # part of each unit's file name
    level: str  # the suffix of -O; "" keeps upstream's level
    max_kilobytes: int  # of source in one unit, which limits a compiler process to 3 GB
    seconds_per_megabyte: int  # approximate; used only to estimate the remaining time
    options: tuple[str, ...] = ()


# Otherwise a hot loop's speed would depend on its address in the unit.
_ALIGN_LOOPS = ("-falign-loops=64",)
# Index arithmetic is still inlined, but the destructors of descriptors and containers are not.
_INLINE_SMALL_FUNCTIONS = ("--param=max-inline-insns-single=20", "-fno-thread-jumps")
# These disable the slowest passes, which gain least on code without loops over data.
_SETUP_CODE_FLAGS = (
    *_INLINE_SMALL_FUNCTIONS, "-fno-inline-functions-called-once",
    "-fno-tree-vectorize", "-fno-tree-pta", "-fno-tree-dse", "-fno-dse",
)  # fmt: skip
_DRIVER_FLAGS = (*_INLINE_SMALL_FUNCTIONS, "-fno-schedule-insns2", "-fno-tree-vrp", "-fno-gcse")

# Generated assembly listings. They call no function that _FORTIFY_SOURCE could check.
GENERATED = Category("generated", "0", 1800, 12)
PATTERNS = Category("patterns", "g", 750, 40)  # tables of the Graph API, initialized once
TESTS = Category("tests", "1", 750, 60)  # benchdnn, which is not packaged
IMPLEMENTATION_LISTS = Category("lists", "1", 90, 500, _SETUP_CODE_FLAGS)
EMITTERS = Category("emitters", "1", 900, 25, _SETUP_CODE_FLAGS)
GRAPH_PASSES = Category("passes", "1", 562, 35, _SETUP_CODE_FLAGS)
# Drivers validate arguments and distribute work to kernels.
DRIVERS = Category("drivers", "2", 750, 50, _DRIVER_FLAGS)
REORDERS = Category("reorders", "", 150, 450, _ALIGN_LOOPS)
# On architectures other than x86-64, the same files instantiate hundreds more templates.
PORTABLE_REORDERS = Category("reorders", "", 17, 4500, _ALIGN_LOOPS)
# GCC's default limit on unit growth would stop it from inlining their index arithmetic.
REFERENCE = Category("reference", "", 375, 220, (*_ALIGN_LOOPS, "--param=inline-unit-growth=300"))
OTHER = Category("other", "", 409, 130, _ALIGN_LOOPS)

_EXECUTION_CODE = re.compile(r"\b(execute|parallel|PRAGMA_OMP)\w*\s*[(<]|\bexec_ctx_t\b")
_EMITTER_CODE = re.compile(r"\bXbyak|\bjit_generator|\bgenerate\(|\bptr\[")
_CATEGORIES_BY_PATH = {
    r"^\.\./tests/": TESTS,
    r"_autogen\.cpp$": GENERATED,
    r"^graph/.*/patterns/": PATTERNS,
    r"_list\.cpp$": IMPLEMENTATION_LISTS,
    r"^cpu/reorder/": REORDERS,
    r"^cpu/(matmul/)?(ref_|primitive_attr)": REFERENCE,
}


def classify_source(path: str, code: str, compiler_command: Sequence[str]) -> Category:
    """Return the category of a file. `path` is relative to src/, and `code` is its content."""
    for pattern, category in _CATEGORIES_BY_PATH.items():
        if re.search(pattern, path):
            is_portable = category is REORDERS and "-DDNNL_X64=1" not in compiler_command
            return PORTABLE_REORDERS if is_portable else category
    runs_on_each_call = _EXECUTION_CODE.search(code)
    if path.startswith("graph/"):
        return DRIVERS if runs_on_each_call else GRAPH_PASSES
    if path.startswith("common/"):
        return OTHER if runs_on_each_call or "memory_storage_t" in code else DRIVERS
    if "/jit_" in path:
        return EMITTERS if _EMITTER_CODE.search(code) and not runs_on_each_call else DRIVERS
    return OTHER
