"""Post-build tests: use an installed oneDNN as its consumers would. Standard library only.

It needs C and C++ compilers, cmake, ninja and pkg-config. With --variant, everything that the
recipe promises must be there; without it, only what is there is tested. For another --machine than
this one, it needs conda-forge's cross compilers and QEMU on PATH.
"""

import argparse
import json
import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from binary_checks import check_binary
from consumers import Outcome, Package, build_consumers, check_layout, run_consumers
from emulation import OLDEST_CPU, start_emulating
from host_compiler import check_host_compiler, find_host_compiler


def parse() -> argparse.Namespace:
    prefix = Path(os.environ.get("LIBRARY_PREFIX") or os.environ.get("PREFIX") or sys.prefix)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variant", help="such as gomp_noblas")
    parser.add_argument("--glibc", help="the newest glibc that a shipped binary may need")
    parser.add_argument("--machine", help="the package's processor, such as aarch64")
    parser.add_argument("--include", type=Path, default=prefix / "include")
    parser.add_argument("--lib", type=Path, default=prefix / "lib")
    parser.add_argument("--cmake", type=Path, help="default: LIB/cmake")
    parser.add_argument("--pkgconfig", type=Path, help="default: LIB/pkgconfig")
    parser.add_argument("--report", type=Path, help="also write the outcomes here, as JSON")
    return parser.parse_args()


def check(
    package: Package, glibc: str | None, host_compiler: str | None, build: Path
) -> Iterator[Outcome]:
    for step in check_layout(package), build_consumers(package, build):
        outcomes = list(step)
        yield from outcomes
        if any(failure for _, failure in outcomes):
            return  # what follows would only repeat the cause
    yield from run_consumers(package, build)
    if sys.platform == "linux" and package.has_current_api:
        yield from check_binary(package, glibc, build)
    if host_compiler:
        yield from check_host_compiler(package, host_compiler, build / "host")


def not_run(package: Package, machine: str | None) -> Iterator[str]:
    if sys.platform != "linux":
        yield "the checks of the binary (runtime, threads, BLAS, primitives): they are for Linux"
    elif not package.has_current_api:
        yield "all but the headers' checks: the consumers are for oneDNN 2.5 and later"
    elif machine and not package.emulator:
        yield "armv8.0, sve: only a cross-build's emulator can be another processor"
    elif package.emulator and package.emulator.cpu != OLDEST_CPU:
        yield "armv8.0: the package does not promise it"


def main() -> int:
    args = parse()
    facts = json.loads(Path(__file__).with_name("facts.json").read_text())
    declared = facts[args.variant] if args.variant else None
    emulator = None
    if args.machine and args.machine != platform.machine():
        is_generic = bool(declared and declared["any_processor"])
        emulator = start_emulating(args.machine, on_oldest_cpu=is_generic)
        print(f"emulating {args.machine}, as the processor {emulator.cpu}")
    package = Package(
        args.include,
        args.lib,
        args.cmake or args.lib / "cmake",
        args.pkgconfig or args.lib / "pkgconfig",
        declared,
        facts["openmp_banners"],
        emulator,
    )
    is_native = sys.platform == "linux" and not emulator
    needs_host_test = is_native and declared and declared["supports_host_compiler"]
    host_compiler = find_host_compiler() if needs_host_test else None
    with tempfile.TemporaryDirectory(dir=Path.cwd(), ignore_cleanup_errors=True) as scratch:
        outcomes = list(check(package, args.glibc, host_compiler, Path(scratch)))
    for failure in dict.fromkeys(failure for _, failure in outcomes):
        names = ", ".join(name for name, other in outcomes if other == failure)
        print(f"FAILED {names}: {failure}" if failure else f"passed {names}")
    for line in not_run(package, args.machine):
        print(f"not run: {line}")
    if needs_host_test and not host_compiler:
        print("not applicable: host-compiler, as this host has none; see cxx-runtime")
    if args.report:
        args.report.write_text(json.dumps(outcomes))
    return any(failure for _, failure in outcomes)


if __name__ == "__main__":
    sys.exit(int(main()))
