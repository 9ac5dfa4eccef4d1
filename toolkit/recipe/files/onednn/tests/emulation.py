"""Cross-compile the tests, and run them under QEMU. This does not require binfmt_misc."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

# Values of QEMU's -cpu. The first supports only Armv8.0.
OLDEST_CPU = "cortex-a53"
# OpenBLAS's SME kernels give wrong results unless their vectors have 64 bytes. QEMU's have 32.
NEWEST_CPU = "max,sme-default-vector-length=64"
SVE_CPUS = {bits: f"{NEWEST_CPU},sve{bits}=on" for bits in (256, 512)}  # by vector length


@dataclass(frozen=True)
class Emulator:
    architecture: str
    executable: str
    sysroot: Path
    runtime_directory: Path  # contains the cross compiler's libstdc++, which the sysroot does not
    cpu: str

    def get_command(self, cpu: str | None = None) -> list[str]:
        return [self.executable, "-L", str(self.sysroot), "-cpu", cpu or self.cpu]

    @property
    def cmake_flags(self) -> list[str]:
        return [
            "-DCMAKE_SYSTEM_NAME=Linux",
            f"-DCMAKE_SYSTEM_PROCESSOR={self.architecture}",
            f"-DCOMPILER_RUNTIME={self.runtime_directory}",
        ]


def configure_emulation(architecture: str, *, use_oldest_cpu: bool) -> Emulator:
    """Set CC, CXX and READELF to the cross tools. They and QEMU must be on PATH."""
    for variable, name in ("CC", "gcc"), ("CXX", "g++"), ("READELF", "readelf"):
        os.environ[variable] = _find_tool(f"{architecture}-conda-linux-gnu-{name}", architecture)
    return Emulator(
        architecture,
        _find_tool(f"qemu-execve-{architecture}", architecture),
        _query_compiler_path("-print-sysroot"),
        _query_compiler_path("-print-file-name=libstdc++.so.6").parent,
        OLDEST_CPU if use_oldest_cpu else SVE_CPUS[256],
    )


def _find_tool(name: str, architecture: str) -> str:
    if path := shutil.which(name):
        return path
    raise SystemExit(
        f"FAILED tools: the tests for {architecture} cannot run without {name} on PATH"
    )


def _query_compiler_path(flag: str) -> Path:
    return Path(subprocess.check_output([os.environ["CXX"], flag], text=True).strip()).resolve()
