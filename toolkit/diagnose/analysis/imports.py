"""`doctor --import`: which libraries a real process maps, and where its OpenMP calls are bound."""

import contextlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolkit.artifacts import CorruptArtifactError, Directory, FileTree
from toolkit.artifacts.binaries import open_binary
from toolkit.binary.elf import ElfImage, SymbolTable, read_dynamic_segment
from toolkit.binary.elf.relocations import find_relocation_slots
from toolkit.binary.metadata import Binary, Format
from toolkit.binary.reader import FormatError
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.formatting import quote_shell_command
from toolkit.core.probes import run_probe
from toolkit.core.process import ProcessResult
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.findings.report import ImportResult, MappedLibrary, SymbolBinding

_OPENMP_CALL_PREFIXES = (
    b"GOMP_parallel\0",
    b"GOMP_parallel_start\0",
    b"__kmpc_fork_call\0",
    b"omp_get_",
)
_PAGE_BYTES = 4096
_PYTHON_PATHS = ("bin/python", "bin/python3")
if sys.platform == "win32":
    _PYTHON_PATHS = ("python.exe", "Scripts/python.exe")


@dataclass(frozen=True)
class ImportRequest:
    """The modules to import, in order, in one child process of `python`."""

    python: Path
    modules: tuple[str, ...]
    timeout: float

    def format_reproducer(self, last_module: str, preamble: str = "") -> str:
        """Return a command that runs `preamble`, and imports the modules up to `last_module`."""
        names = ", ".join(self.modules[: self.modules.index(last_module) + 1])
        args = [str(self.python), "-X", "faulthandler", "-c", f"{preamble}import {names}"]
        if sys.platform == "win32":
            return subprocess.list2cmdline(args)
        return quote_shell_command(*args)


@dataclass(frozen=True)
class ImportRun:
    request: ImportRequest
    result: ImportResult
    errors: dict[str, str]  # the exception of each module whose import raised one
    unfinished_module: str | None  # the module during whose import the child died or timed out
    process: ProcessResult


def create_import_request(
    file_tree: FileTree, modules: Sequence[str], timeout: float
) -> ImportRequest:
    """Raise InputError unless `file_tree` has a Python and `modules` are valid module names."""
    python_paths = (file_tree.path / path for path in _PYTHON_PATHS)
    python = next((path for path in python_paths if path.is_file()), None)
    if not (isinstance(file_tree, Directory) and python):
        raise InputError(
            f"--import needs an environment with {_PYTHON_PATHS[0]}, got {file_tree.path}."
            " Install it into an environment first."
        )
    for module in modules:
        if not all(part.isidentifier() for part in module.split(".")):
            raise InputError(
                f"--import: {module!r} is not a module name, expected the name for an import"
                " statement, such as sklearn for scikit-learn"
            )
    return ImportRequest(python.absolute(), tuple(dict.fromkeys(modules)), timeout)


def run_imports(context: Context, request: ImportRequest, inventory: Inventory) -> ImportRun:
    snapshots, process = _run_child(context, request, inventory)
    importing_modules: dict[Binary, str] = {}
    errors: dict[str, str] = {}
    for module, snapshot in zip(request.modules, snapshots, strict=False):
        for binary in filter(None, map(inventory.find_binary, snapshot["mapped"])):
            importing_modules.setdefault(binary, module)
        if snapshot["error"]:
            errors[module] = snapshot["error"]
    resolve = inventory.file_tree.resolve
    result = ImportResult(
        modules=tuple(name for name in request.modules[: len(snapshots)] if name not in errors),
        mapped=tuple(_iter_mapped_libraries(importing_modules)),
        bindings=tuple(
            SymbolBinding(resolve(path) or path, symbol, target_path and resolve(target_path))
            for path, symbol, target_path in (snapshots[-1]["bindings"] if snapshots else ())
        ),
    )
    unfinished_module = next(iter(request.modules[len(snapshots) :]), None)
    return ImportRun(request, result, errors, unfinished_module, process)


def _run_child(
    context: Context, request: ImportRequest, inventory: Inventory
) -> tuple[list[Any], ProcessResult]:
    """Return the probe's snapshot after each import that finished, and the child's result."""
    probe_input = {"modules": request.modules, "slots": dict(_iter_openmp_slots(inventory))}
    probe_script = Path(__file__).with_name("import_probe.py")
    with tempfile.TemporaryDirectory() as temp_directory:
        input_path = Path(temp_directory, "request.json")
        log_path = Path(temp_directory, "snapshots.log")
        input_path.write_text(json.dumps(probe_input))
        log_path.touch()
        process = run_probe(
            context, [request.python], probe_script, input_path, log_path, timeout=request.timeout
        )
        complete_lines = log_path.read_text().split("\n")[:-1]
    return list(map(json.loads, complete_lines)), process


def _iter_openmp_slots(inventory: Inventory) -> Iterator[tuple[str, dict[str, int]]]:
    """Yield the real path and the relocation slots of each ELF library that calls OpenMP."""
    file_tree = inventory.file_tree
    for binary in inventory.binaries.values():
        is_caller = binary.format is Format.ELF and binary.calls_openmp and not binary.is_executable
        if is_caller and (member := file_tree.get_external_member(binary.path)):
            with (
                contextlib.suppress(FormatError, CorruptArtifactError),
                open_binary(file_tree, member) as descriptor,
            ):
                real_path = Path(file_tree.get_install_path(binary.path)).resolve()
                yield str(real_path), _read_openmp_slots(ElfImage(descriptor))


def _read_openmp_slots(image: ElfImage) -> dict[str, int]:
    """Map each imported OpenMP function to its slot's offset from the start of the mapping."""
    dynamic_segment = read_dynamic_segment(image)
    symbols = SymbolTable(image, dynamic_segment).find_by_prefix(_OPENMP_CALL_PREFIXES)
    names = {symbol.table_index: symbol.name for symbol in symbols if not symbol.is_defined}
    base_address = min(span.address for span in image.mapped_spans) // _PAGE_BYTES * _PAGE_BYTES
    slots = find_relocation_slots(image, dynamic_segment, names)
    return {names[index]: address - base_address for index, address in slots.items()}


def _iter_mapped_libraries(importing_modules: dict[Binary, str]) -> Iterator[MappedLibrary]:
    for binary, module in importing_modules.items():
        libraries = {"openmp": binary.openmp, "blas": binary.blas, "onednn": binary.onednn}
        for category, library in libraries.items():
            if library:
                name = "onednn" if category == "onednn" else library.name
                yield MappedLibrary(
                    category, name, library.version, library.linkage, binary.path, module
                )
