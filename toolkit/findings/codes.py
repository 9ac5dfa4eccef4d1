"""The table of finding codes of `doctor`, `verify` and `feedstock lint`.

Each constant is the code as a string. After a change, regenerate the reference page:

    python ci/findings_page.py > docs/findings.md
"""

from enum import Enum
from typing import NamedTuple


class Category(Enum):
    """A section of the reference page. The value is its heading."""

    OPENMP = "OpenMP runtimes"
    HEADERS = "Headers"
    LOADING = "Loading"
    FILES = "Files"
    RELEASE = "Release checks"
    COMPARISON = "Comparison with an older release"
    LINT = "Feedstock lints"


class Case(NamedTuple):
    """One condition under which a code is reported: a row of the reference page."""

    category: Category
    severity: str
    description: str  # Markdown


class CodeDefinition(NamedTuple):
    cases: tuple[Case, ...]
    is_verify_check: bool  # `verify` lists it under `checks` or `unchecked` for each artifact
    is_error_in_verify: bool  # `verify` raises the severity to error
    is_incomplete: bool  # it means that a check could not run
    is_ignorable: bool  # `--ignore` accepts it


DEFINITIONS: dict[str, CodeDefinition] = {}


def define_code(
    code: str,
    *cases: Case,
    is_verify_check: bool = False,
    is_error_in_verify: bool = False,
    is_incomplete: bool = False,
    is_ignorable: bool = False,
) -> str:
    """Add `code` to `DEFINITIONS`, and return it."""
    if code in DEFINITIONS:
        raise ValueError(f"finding code {code!r} is already defined")
    DEFINITIONS[code] = CodeDefinition(
        cases, is_verify_check, is_error_in_verify, is_incomplete, is_ignorable
    )
    return code


def list_verify_checks() -> list[str]:
    """Return the codes that `verify` lists as checks for each artifact, in table order."""
    return [code for code, definition in DEFINITIONS.items() if definition.is_verify_check]


# The checks that `verify` lists for each artifact, in the order in which it lists them.
UNREADABLE = define_code(
    "unreadable",
    Case(
        Category.FILES,
        "warning",
        "A file in the input is packed (as by UPX), truncated or corrupt. The readable part is"
        " still reported.",
    ),
    Case(
        Category.FILES,
        "error",
        "The input itself, or a channel's index, is packed, truncated or corrupt.",
    ),
    Case(
        Category.FILES,
        "note",
        "The corrupt file is in an environment, and is for another operating system.",
    ),
    is_verify_check=True,
    is_error_in_verify=True,
    is_incomplete=True,
)
UNSAFE_PATH = define_code(
    "unsafe-path",
    Case(
        Category.FILES,
        "error",
        "An archive entry would be written outside the installation directory.",
    ),
    is_verify_check=True,
)
OPENMP_MIXED = define_code(
    "openmp-mixed",
    Case(
        Category.OPENMP,
        "error",
        "Runtimes of two families can load into one process. On Windows, this is an error only"
        " for Intel's with LLVM's.",
    ),
    Case(
        Category.OPENMP,
        "warning",
        "Any other two families can load into one process on Windows, where each DLL uses its"
        " own runtime.",
    ),
    Case(Category.OPENMP, "error", "A conda package pins runtimes of two families."),
    Case(
        Category.LINT,
        "error",
        "The requirements list two OpenMP runtimes, or force two. A package that needs one"
        " runtime, such as `mkl` or `onednn * gomp_*`, counts as that runtime.",
    ),
    is_verify_check=True,
)
OPENMP_DUPLICATE = define_code(
    "openmp-duplicate",
    Case(
        Category.OPENMP,
        "error",
        "Two copies of Intel's runtime, or two of LLVM's, can load. The process then aborts with"
        " `OMP: Error #15`.",
    ),
    Case(
        Category.OPENMP,
        "warning",
        "Two copies of GNU's runtime, or two of Microsoft's, can load. They only start more"
        " threads.",
    ),
    Case(
        Category.OPENMP,
        "error",
        "A wheel bundles a renamed or static runtime, and needs an external oneDNN, which loads"
        " a second runtime.",
    ),
    is_verify_check=True,
)
OPENMP_TOO_OLD = define_code(
    "openmp-too-old",
    Case(
        Category.OPENMP,
        "error",
        "A copy that can load first does not define a symbol version that another library needs."
        " The host's copy counts too.",
    ),
    is_verify_check=True,
)
OPENMP_UNPINNED = define_code(
    "openmp-unpinned",
    Case(
        Category.OPENMP,
        "warning",
        "A conda package needs a runtime, but none of its dependencies provides or pins that"
        " runtime.",
    ),
    Case(
        Category.RELEASE,
        "error",
        "One of the toolkit's packages is missing a pin that `toolkit variants` lists.",
    ),
    Case(
        Category.LINT,
        "error",
        "The recipe uses OpenMP and depends on no runtime. On Linux, `libgcc` installs a"
        " runtime, so there this is a warning for packages other than oneDNN.",
    ),
    Case(
        Category.LINT,
        "warning",
        "On Linux, the recipe builds oneDNN or uses Intel's runtime, and pins no build of"
        " `_openmp_mutex`. A pin through a package such as `onednn * iomp5_*` is enough.",
    ),
    is_verify_check=True,
    is_error_in_verify=True,
)
HEADERS_MISSING = define_code(
    "headers-missing",
    Case(
        Category.HEADERS,
        "error",
        "A package contains oneDNN and ships headers, but not oneDNN's. They are needed because"
        " a shipped header includes them, or because oneDNN is a shared library. [The"
        " fix](headers.md) downloads them.",
    ),
    Case(
        Category.HEADERS,
        "warning",
        "The headers of a package's static oneDNN are missing, but the environment's `include/`"
        " has headers with the same struct layout.",
    ),
    is_verify_check=True,
    is_error_in_verify=True,
)
HEADERS_BROKEN = define_code(
    "headers-broken",
    Case(
        Category.HEADERS,
        "error",
        "A oneDNN header includes a header that is missing from its include root. Each root is"
        " checked separately.",
    ),
    Case(
        Category.HEADERS,
        "warning",
        "The same, in an installed package that has no shared oneDNN and no header that includes"
        " oneDNN's.",
    ),
    is_verify_check=True,
)
HEADERS_MISMATCH = define_code(
    "headers-mismatch",
    Case(Category.HEADERS, "error", "The headers and the library have different versions."),
    is_verify_check=True,
)
GLIBC_TAG = define_code(
    "glibc-tag",
    Case(
        Category.LOADING,
        "error",
        "An archive needs a newer glibc than its tag or its `__glibc` dependency declares.",
    ),
    Case(
        Category.LOADING,
        "warning",
        "An installed package needs a newer glibc than it declares. It may still run on this host.",
    ),
    is_verify_check=True,
)
VARIANT_MISMATCH = define_code(
    "variant-mismatch",
    Case(
        Category.RELEASE,
        "error",
        "The runtime, threading, BLAS or version differs from what the artifact declares. A"
        " declared BLAS must be both linked and called.",
    ),
    is_verify_check=True,
)
EXECUTABLE_STACK = define_code(
    "executable-stack",
    Case(
        Category.LOADING,
        "error",
        "A library requests an executable stack, and the host has glibc 2.41 or later, whose"
        " `dlopen` rejects such a library. In an archive, executables count too.",
    ),
    Case(Category.LOADING, "warning", "The same, on a host without such a glibc."),
    is_verify_check=True,
    is_error_in_verify=True,
)
BUILD_PATH = define_code(
    "build-path",
    Case(
        Category.RELEASE,
        "error",
        "An RPATH, CMake file or pkg-config file contains an absolute path that is neither a"
        " system directory nor conda's prefix placeholder.",
    ),
    is_verify_check=True,
)
CREDENTIAL = define_code(
    "credential",
    Case(
        Category.RELEASE,
        "error",
        "The metadata contains a password, token or key. The message gives the line number, and"
        " never the secret.",
    ),
    is_verify_check=True,
)
MACOS_TAG = define_code(
    "macos-tag",
    Case(
        Category.LOADING,
        "error",
        "A binary in an archive needs a newer macOS than the wheel's tag or `__osx` declares for"
        " its architecture.",
    ),
    Case(
        Category.LOADING,
        "warning",
        "The same in an installed package, or where no tag can express the version, as with 13.3"
        " under `macosx_13_0`.",
    ),
    is_verify_check=True,
)
WRONG_PLATFORM = define_code(
    "wrong-platform",
    Case(
        Category.LOADING,
        "error",
        "An archive's tag names an operating system or architecture that none of its libraries"
        " is built for.",
    ),
    Case(Category.LOADING, "warning", "The same, in an installed package."),
    is_verify_check=True,
)
LIBRARY_MISSING = define_code(
    "library-missing",
    Case(
        Category.LOADING,
        "error or warning",
        "A needed library is absent, or is on no search path. The severity [depends on the"
        " input](doctor.md#will-it-load).",
    ),
    Case(
        Category.LOADING,
        "error",
        "The libraries that MKL opens at its first call are missing.",
    ),
    is_verify_check=True,
)
SYMBOL_MISSING = define_code(
    "symbol-missing",
    Case(
        Category.LOADING,
        "error or warning",
        "A binary needs a symbol or a symbol version that none of its dependencies defines. The"
        " severity [depends on the binary](doctor.md#will-it-load).",
    ),
    is_verify_check=True,
)
LIBSTDCXX_TOO_OLD = define_code(
    "libstdcxx-too-old",
    Case(
        Category.LOADING,
        "error",
        "The C++ runtime that will load, or the one that a wheel's tag guarantees, does not"
        " define a needed version.",
    ),
    Case(
        Category.LOADING,
        "warning",
        "Only another module's copy of the C++ runtime is too old, so the result depends on the"
        " import order.",
    ),
    is_verify_check=True,
)
MKL_DUPLICATE = define_code(
    "mkl-duplicate",
    Case(
        Category.LOADING,
        "warning",
        "Two copies of MKL export the same symbols, so a library can bind to parts of each.",
    ),
    is_verify_check=True,
)
LOAD_REJECTED = define_code(
    "load-rejected",
    Case(
        Category.LOADING,
        "error or warning",
        "The loader finds a file and [rejects it](doctor.md#files-that-the-loader-rejects).",
    ),
    is_verify_check=True,
)

# The other codes of `doctor`.
PRELOAD_EXTERNAL = define_code(
    "preload-external",
    Case(
        Category.OPENMP,
        "warning",
        "`LD_PRELOAD` loads a runtime that belongs to neither the input nor the system, such as"
        " another environment's. That never counts as a safeguard.",
    ),
)
OPENMP_UNKNOWN = define_code(
    "openmp-unknown",
    Case(
        Category.OPENMP,
        "note",
        "A library, such as `libmkl_rt`, selects its runtime at run time.",
    ),
)
HEADERS_STAND_IN = define_code(
    "headers-stand-in",
    Case(
        Category.HEADERS,
        "note",
        "Headers that were added to a package are from another release, which has the same"
        " struct layout.",
    ),
)
GLIBC_TOO_OLD = define_code(
    "glibc-too-old",
    Case(Category.LOADING, "error", "The host's glibc is older than a binary needs."),
)
UNUSED_LIBRARY = define_code(
    "unused-library",
    Case(
        Category.LOADING,
        "note",
        "The input bundles a runtime, a BLAS or a oneDNN that nothing appears to load.",
    ),
)
IMPORT_FAILED = define_code(
    "import-failed",
    Case(
        Category.LOADING,
        "error",
        "With `doctor --import`, an import raises an exception or crashes.",
    ),
)
IMPORT_HUNG = define_code(
    "import-hung",
    Case(
        Category.LOADING,
        "error",
        "With `doctor --import`, the imports do not finish within `--timeout`.",
    ),
)
INSTALL_INTERRUPTED = define_code(
    "install-interrupted",
    Case(
        Category.FILES,
        "error",
        "`toolkit install` was killed during its transaction, so packages may have missing"
        " files. Running it again finishes the transaction or rolls it back.",
    ),
)
FILE_CONFLICT = define_code(
    "file-clash",
    Case(
        Category.FILES,
        "error",
        "Two installed packages own the same library file, and their copies differ.",
    ),
    Case(
        Category.FILES,
        "warning",
        "They own the same library file and their copies are equal, or they own the same header"
        " or Python file (other than `__init__.py`) and their copies differ.",
    ),
    Case(Category.FILES, "note", "They own the same file, in any other case."),
)

# Checks that could not run.
NOT_READ = define_code(
    "not-read",
    Case(
        Category.FILES,
        "warning",
        "An archive or a linked directory was [skipped](doctor.md#skipped-files).",
    ),
    Case(
        Category.FILES,
        "error",
        "Nothing else in the directory was read. For `verify`, also a package or wheel inside an"
        " artifact, or a directory that could not be entered.",
    ),
    is_incomplete=True,
    is_ignorable=True,
)
NOT_COMPARED = define_code(
    "not-compared",
    Case(Category.COMPARISON, "note", "The directory has no older artifact of this variant."),
    Case(
        Category.COMPARISON,
        "warning",
        "A part of the older or the newer artifact could not be read.",
    ),
    is_incomplete=True,
    is_ignorable=True,
)
CONSUMERS_SKIPPED = define_code(
    "consumers-skipped",
    Case(
        Category.RELEASE,
        "warning",
        "The artifact is for a platform that cannot run on this host, or it has no header to"
        " compile.",
    ),
    is_incomplete=True,
    is_ignorable=True,
)
CHECK_SKIPPED = define_code(
    "check-skipped",
    Case(
        Category.LOADING,
        "warning",
        "This Python cannot parse a module that may call `onednn_kit.load()`, or auditwheel has"
        " no policy for a wheel's tag.",
    ),
    Case(
        Category.RELEASE,
        "warning",
        "The oneDNN that a package or wheel needs was not found or is unreadable, so its symbols"
        " were not checked.",
    ),
    is_incomplete=True,
    is_ignorable=True,
)

# The other codes of `verify`.
CONSUMER_FAILED = define_code(
    "consumer-failed",
    Case(
        Category.RELEASE,
        "error",
        "The artifact does not install, or a consumer does not compile or run.",
    ),
)
INDEX_MISMATCH = define_code(
    "index-mismatch",
    Case(
        Category.RELEASE,
        "error",
        "A channel's index lists a file that is missing, or that has another hash or size.",
    ),
)
HEADERS_REMOVED = define_code(
    "headers-removed",
    Case(Category.COMPARISON, "error", "A header was removed."),
)
SYMBOLS_REMOVED = define_code(
    "symbols-removed",
    Case(
        Category.COMPARISON,
        "error",
        "An exported symbol was removed. Weak symbols do not count, and neither do the symbols"
        " of Python modules or of libraries that auditwheel vendored.",
    ),
)
RUNTIME_CHANGED = define_code(
    "runtime-changed",
    Case(Category.COMPARISON, "error", "The OpenMP family or the threading runtime changed."),
)
GLIBC_RAISED = define_code(
    "glibc-raised",
    Case(Category.COMPARISON, "error", "The artifact needs or declares a newer glibc than before."),
)

# The other codes of `feedstock lint`.
SMITHY_LINT = define_code(
    "smithy-lint",
    Case(Category.LINT, "error", "`conda-smithy recipe-lint` reports a lint."),
)
SMITHY_HINT = define_code(
    "smithy-hint",
    Case(Category.LINT, "note", "`conda-smithy recipe-lint` reports a suggestion."),
)
DOES_NOT_RENDER = define_code(
    "does-not-render",
    Case(Category.LINT, "error", "The recipe or its variant file is invalid."),
)
NOT_CHECKED = define_code(
    "not-checked",
    Case(Category.LINT, "error", "Every variant is skipped, so there was nothing to check."),
    Case(
        Category.LINT,
        "warning",
        "A part was not read: a missing build script, a second recipe file, or lines of a"
        " `meta.yaml` that use a variable that no variant file defines.",
    ),
)
RUN_EXPORTS_VARIANT = define_code(
    "run-exports-variant",
    Case(
        Category.LINT,
        "error",
        "oneDNN's build string names its threading, and its `run_exports` do not.",
    ),
    Case(
        Category.LINT,
        "warning",
        "Another package's build string names a runtime, such as `gomp`, and its `run_exports`"
        " do not.",
    ),
)
CONSUMER_TEST_MISSING = define_code(
    "consumer-test-missing",
    Case(
        Category.LINT,
        "error",
        "The recipe builds oneDNN, and no test compiles a program against it.",
    ),
    Case(
        Category.LINT,
        "warning",
        "The recipe uses oneDNN, and its tests only check that files exist.",
    ),
)
BOT_CANNOT_BUMP = define_code(
    "bot-cannot-bump",
    Case(
        Category.LINT,
        "warning",
        "conda-forge's version bot could not update the recipe to a new release.",
    ),
)
