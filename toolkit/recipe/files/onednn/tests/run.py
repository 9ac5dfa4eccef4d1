"""Post-build tests: use an installed oneDNN as its consumers would. Standard library only.

The tests require C and C++ compilers, cmake, ninja and pkg-config. With --variant, every file that
the recipe declares must exist; without it, only the existing files are tested. If --machine is not
the host's architecture, conda-forge's cross compilers and QEMU must be on PATH.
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
from consumers import CheckResult, Package, build_consumers, check_layout, run_consumers
from emulation import OLDEST_CPU, configure_emulation
from host_compiler import check_host_compiler, find_host_compiler


def parse_args() -> argparse.Namespace:
    prefix = Path(os.environ.get("LIBRARY_PREFIX") or os.environ.get("PREFIX") or sys.prefix)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variant", help="such as gomp_noblas")
    parser.add_argument("--glibc", help="the newest glibc that a packaged binary may require")
    parser.add_argument("--machine", help="the package's architecture, such as aarch64")
    parser.add_argument("--include", type=Path, default=prefix / "include")
    parser.add_argument("--lib", type=Path, default=prefix / "lib")
    parser.add_argument("--cmake", type=Path, help="default: LIB/cmake")
    parser.add_argument("--pkgconfig", type=Path, help="default: LIB/pkgconfig")
    parser.add_argument("--report", type=Path, help="also write the results to this JSON file")
    return parser.parse_args()


def run_checks(
    package: Package, glibc: str | None, host_compiler: str | None, build_directory: Path
) -> Iterator[CheckResult]:
    for step in check_layout(package), build_consumers(package, build_directory):
        results = list(step)
        yield from results
        if any(failure for _, failure in results):
            return  # the remaining checks would fail for the same reason
    yield from run_consumers(package, build_directory)
    if sys.platform == "linux" and package.supports_consumers:
        yield from check_binary(package, glibc, build_directory)
    if host_compiler:
        yield from check_host_compiler(package, host_compiler, build_directory / "host")


def describe_skipped_checks(package: Package, architecture: str | None) -> str | None:
    if sys.platform != "linux":
        return "the checks of the binary (runtime, threads, BLAS, primitives): they require Linux"
    if not package.supports_consumers:
        return "all but the header checks: the consumers require oneDNN 2.5 or later"
    if architecture and not package.emulator:
        return "armv8.0, sve: they require the emulator of a cross-build, to select a CPU model"
    if package.emulator and package.emulator.cpu != OLDEST_CPU:
        return "armv8.0: the package does not declare support for it"
    return None


def main() -> int:
    args = parse_args()
    metadata = json.loads(Path(__file__).with_name("facts.json").read_text())
    variant = metadata[args.variant] if args.variant else None
    emulator = None
    if args.machine and args.machine != platform.machine():
        is_generic = bool(variant and variant["any_processor"])
        emulator = configure_emulation(args.machine, use_oldest_cpu=is_generic)
        print(f"emulating {args.machine} with CPU model {emulator.cpu}")
    package = Package(
        args.include,
        args.lib,
        args.cmake or args.lib / "cmake",
        args.pkgconfig or args.lib / "pkgconfig",
        variant,
        metadata["openmp_banners"],
        emulator,
    )
    is_native = sys.platform == "linux" and not emulator
    needs_host_test = is_native and variant and variant["supports_host_compiler"]
    host_compiler = find_host_compiler() if needs_host_test else None
    with tempfile.TemporaryDirectory(dir=Path.cwd(), ignore_cleanup_errors=True) as build_directory:
        results = list(run_checks(package, args.glibc, host_compiler, Path(build_directory)))
    for failure in dict.fromkeys(failure for _, failure in results):
        names = ", ".join(name for name, message in results if message == failure)
        print(f"FAILED {names}: {failure}" if failure else f"passed {names}")
    if skipped_checks := describe_skipped_checks(package, args.machine):
        print(f"not run: {skipped_checks}")
    if needs_host_test and not host_compiler:
        print("not applicable: host-compiler, because this host has no C++17 compiler")
    if args.report:
        args.report.write_text(json.dumps(results))
    return int(any(failure for _, failure in results))


if __name__ == "__main__":
    sys.exit(main())
