"""Relink a conda package's library for site-packages, and compute a wheel's platform tag."""

import contextlib
import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path

from toolkit.binary.elf import DynamicSegment, ElfImage, SymbolTable, read_dynamic_segment
from toolkit.binary.elf.manylinux import load_policies
from toolkit.binary.reader import FormatError
from toolkit.conda import tools
from toolkit.core import process
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.model.blas import PipBlasProvider
from toolkit.model.platforms import LINUX_64, PLATFORMS
from toolkit.model.variant import Variant
from toolkit.wheels.wheel_file import ANY_PLATFORM

_PATCHELF_SPEC = "patchelf ==0.19.2"  # exact, because another version would write other bytes
_MIN_MANYLINUX_GLIBC = (2, 17)
_CXX_RUNTIME = "libstdc++.so.6"  # manylinux allows it, but the packages must link it statically


def ensure_patchelf(context: Context) -> Path:
    return tools.ensure_environment(context, _PATCHELF_SPEC) / "bin" / "patchelf"


def relink_library(context: Context, library_path: Path, variant: Variant) -> None:
    """Modify libdnnl in place. Its code and the soname of its OpenMP runtime do not change."""
    with _open_elf(library_path) as (image, _):  # report corruption as bad input, before patchelf
        if image.corruption:
            raise FormatError(image.corruption)
    directories = []
    if provider := variant.blas.pip_provider:
        directories.append(f"../../{posixpath.dirname(provider.library_path)}")
        _link_pip_blas(context, library_path, variant, provider)
    if variant.runtime.pip_requirement:  # pip installs it in lib/ of the environment or of --target
        directories += ["../../../../../lib", "../../lib"]
    rpath = ":".join(["$ORIGIN", *(f"$ORIGIN/{directory}" for directory in directories)])
    _run_patchelf(context, "--force-rpath", "--set-rpath", rpath, library_path)


def _link_pip_blas(
    context: Context, library_path: Path, variant: Variant, provider: PipBlasProvider
) -> None:
    """Replace the library's BLAS dependency and its CBLAS symbol names with `provider`'s."""
    blas_name = f"lib{variant.blas_library}"
    with _open_elf(library_path) as (image, dynamic):
        symbols = SymbolTable(image, dynamic).find_by_prefix([b"cblas_"])
        imported_names = sorted(symbol.name for symbol in symbols if not symbol.is_defined)
        soname = next((name for name in dynamic.needed if name.startswith(f"{blas_name}.so")), None)
    if not (soname and imported_names):
        raise InputError(
            f"{library_path.name} is declared as {variant.blas.name}, but does not call {blas_name}"
        )
    map_path = library_path.with_name("symbols.map")
    map_path.write_text(
        "".join(f"{name} {provider.symbol_prefix}{name}\n" for name in imported_names)
    )
    _run_patchelf(context, "--rename-dynamic-symbols", map_path, library_path)
    new_soname = posixpath.basename(provider.library_path)
    _run_patchelf(context, "--replace-needed", soname, new_soname, library_path)


def _run_patchelf(context: Context, *args: str | Path) -> None:
    process.run_command(context, [ensure_patchelf(context), *args])


def get_shared_platform_tag(platform: str) -> str:
    """Return the tag of the metapackage and the `devel` wheel, which differ between platforms.

    x86-64 uses `any`. Installers prefer a specific tag, so other platforms' wheels take precedence.
    """
    return ANY_PLATFORM if platform == LINUX_64 else compute_platform_tag([], [], None, platform)


def compute_platform_tag(
    library_paths: Sequence[Path],
    provided_sonames: Sequence[str],
    min_glibc: tuple[int, ...] | None,
    platform: str = LINUX_64,
) -> str:
    """Return the oldest manylinux tag that supports `library_paths` and is not below `min_glibc`.

    `provided_sonames` are the libraries that this wheel or its requirements provide.
    """
    architecture = PLATFORMS[platform].architecture
    requirements: set[str] = set()  # sonames and symbol versions
    for library_path in library_paths:
        with _open_elf(library_path) as (_, dynamic):
            requirements |= {name for name in dynamic.needed if not name.startswith("ld-linux")}
            requirements |= {
                version.name
                for version in dynamic.version_needs
                if version.library not in provided_sonames
            }
    unsatisfied = requirements = requirements - set(provided_sonames)
    for policy in load_policies():
        allowed = policy.get_symbol_versions(architecture) | (policy.libraries - {_CXX_RUNTIME})
        unsatisfied = requirements - allowed
        if not unsatisfied and policy.glibc >= max(_MIN_MANYLINUX_GLIBC, min_glibc or ()):
            return ".".join(f"{name}_{architecture}" for name in policy.names)
    raise InputError(
        f"its libraries require {', '.join(sorted(unsatisfied))}, which no manylinux policy or "
        "wheel provides"
    )


@contextlib.contextmanager
def _open_elf(path: Path) -> Iterator[tuple[ElfImage, DynamicSegment]]:
    with path.open("rb") as file:
        try:
            image = ElfImage(file.fileno())
            yield image, read_dynamic_segment(image)
        except FormatError as error:
            raise InputError(f"{path.name} is not a valid ELF file: {error}") from None
