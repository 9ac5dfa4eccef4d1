"""The variant of oneDNN that an artifact's metadata or name declares."""

import re
from dataclasses import dataclass

from toolkit.artifacts import Archive, Wheel
from toolkit.artifacts.build_metadata import read_variant
from toolkit.model.blas import BLAS_LIBRARIES, Blas
from toolkit.model.runtimes import IOMP5, RUNTIMES, Runtime

# Intel's wheels call the runtime `iomp`.
_RUNTIMES_BY_NAME = {runtime.name: runtime for runtime in RUNTIMES} | {"iomp": IOMP5}
_BLAS_BY_NAME = {blas.name: blas for blas in BLAS_LIBRARIES}


@dataclass(frozen=True)
class DeclaredVariant:
    """A field is None if the artifact does not declare it."""

    threading: str | None = None
    runtime: Runtime | None = None
    blas: Blas | None = None
    version: str | None = None


def read_declared_variant(archive: Archive) -> DeclaredVariant | None:
    """Use the build spec, or for a third-party artifact the tokens of its name and build string.

    Return None if the artifact declares nothing.
    """
    package = archive.package
    if variant := read_variant(archive):
        version = package.version if package.package_type == "conda" else None
        return DeclaredVariant(variant.runtime.threading, variant.runtime, variant.blas, version)
    if isinstance(archive, Wheel) and archive.kit:
        return DeclaredVariant()  # all variants share this wheel, regardless of its name
    is_onednn = "dnn" in package.name
    tokens = re.split(r"[-_]", f"{package.build}_{package.name}" if is_onednn else package.build)
    runtime = next(filter(None, map(_RUNTIMES_BY_NAME.get, tokens)), None)
    blas = next(filter(None, map(_BLAS_BY_NAME.get, tokens)), None) if is_onednn else None
    if runtime:
        return DeclaredVariant(runtime.threading, runtime, blas)
    if "omp" in tokens:
        return DeclaredVariant("omp", blas=blas)
    return DeclaredVariant(blas=blas) if blas else None
