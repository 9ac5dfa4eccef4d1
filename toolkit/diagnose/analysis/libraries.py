"""The copies of BLAS and oneDNN that an input contains or needs."""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from toolkit.binary.library_names import get_blas_vendor, is_onednn_library
from toolkit.binary.metadata import Binary, DetectedLibrary
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.loader import Loader
from toolkit.diagnose.analysis.openmp import EXTERNAL_LIBRARY_EVIDENCE, OpenMPRuntimes
from toolkit.findings.report import Blas, LoadChain, OneDNN

_MKL_LAYER_PATTERN = re.compile(r"libmkl_(?!core|rt)")


class MathLibraries:
    def __init__(self, inventory: Inventory, loader: Loader, runtimes: OpenMPRuntimes) -> None:
        self._inventory, self._runtimes = inventory, runtimes
        self._binaries = dict(inventory.binaries)
        # The values are ordered sets.
        self._chains_by_path: dict[str, dict[LoadChain, None]] = {}
        self._chains_by_external_name: dict[str, dict[LoadChain, None]] = {}
        for process in loader.processes:
            for path, node in process.loaded.items():
                if node.binary.blas or node.binary.onednn:
                    self._binaries.setdefault(path, node.binary)
                    self._chains_by_path.setdefault(path, {})[node.chain[:-1]] = None
            for dependency in process.dependencies:
                target, name = dependency.target, posixpath.basename(dependency.name)
                if target and (target.blas or target.onednn):
                    self._chains_by_path.setdefault(target.path, {})[dependency.node.chain] = None
                is_external = not (target or loader.find_by_name(name))
                if is_external and (get_blas_vendor(name) or is_onednn_library(name)):
                    self._chains_by_external_name.setdefault(name, {})[dependency.node.chain] = None

    @cached_property
    def blas(self) -> tuple[Blas, ...]:
        """MKL consists of a dozen files, and its core represents all of its layers."""
        binaries = self._binaries.values()
        has_mkl_core = any(binary.normalized_name.startswith("libmkl_core") for binary in binaries)
        bundled_copies = [
            Blas(
                vendor=binary.blas.name,
                threading=binary.blas.threading,
                **self._get_common_fields(binary, binary.blas),
            )
            for binary in binaries
            if binary.blas
            and not (has_mkl_core and _MKL_LAYER_PATTERN.match(binary.normalized_name))
        ]
        external_copies = [
            Blas(vendor=get_blas_vendor(fields["soname"]) or "", **fields)
            for fields in self._iter_external_fields(get_blas_vendor)
        ]
        return (*bundled_copies, *external_copies)

    @cached_property
    def onednn(self) -> tuple[OneDNN, ...]:
        bundled_copies = [
            OneDNN(
                runtime=binary.onednn.name or None,
                openmp=self._get_openmp_family(binary, binary.onednn),
                **self._get_common_fields(binary, binary.onednn),
            )
            for binary in self._binaries.values()
            if binary.onednn
        ]
        external_copies = [
            OneDNN(runtime=None, openmp=None, **fields)
            for fields in self._iter_external_fields(is_onednn_library)
        ]
        return (*bundled_copies, *external_copies)

    def _get_openmp_family(self, binary: Binary, onednn: DetectedLibrary) -> str | None:
        uses = self._runtimes.get_uses(binary) if onednn.name in ("omp", "") else []
        return uses[0].copy.family if uses else None

    def _get_common_fields(self, binary: Binary, library: DetectedLibrary) -> dict[str, Any]:
        """Return the fields of `Component` for the `library` that was detected in `binary`."""
        return {
            "path": binary.path,
            "soname": binary.soname if library.is_shared else None,
            "linkage": library.linkage,
            "version": library.version,
            "package": self._inventory.get_owner_name(binary.path),
            "evidence": library.evidence,
            "loaded": binary.path in self._chains_by_path,
            "chains": tuple(filter(None, self._chains_by_path.get(binary.path, ()))),
        }

    def _iter_external_fields(
        self, name_filter: Callable[[str], object]
    ) -> Iterator[dict[str, Any]]:
        """Yield the fields of `Component` for each external library that `name_filter` accepts."""
        for name in filter(name_filter, self._chains_by_external_name):
            chains = tuple(self._chains_by_external_name[name])
            yield {
                "path": None,
                "soname": name,
                "linkage": "shared",
                "version": None,
                "package": self._inventory.get_owner_name(chains[0][-1]),
                "evidence": EXTERNAL_LIBRARY_EVIDENCE,
                "loaded": True,
                "chains": chains,
            }
