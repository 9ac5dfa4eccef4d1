"""The three steps of the fast build. build.sh runs each in the source directory.

main.py hash-source BUILD_DIRECTORY  before CMake runs, because CMake edits the source
main.py plan-units BUILD_DIRECTORY   after it, to replace the source files with unity files
main.py smoke-test BUILD_DIRECTORY   after the build, to test the library unless already validated

The last two do nothing unless cmake/fast-build.cmake has run with GCC as the compiler.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import smoke_test
import source_edits
from unity import UnityPlanner

SCRIPT_DIRECTORY = Path(__file__).parent
SOURCE_HASH_FILE = "source.sha256"
PLATFORM_FILE = "fast-build-platform.txt"  # written by CMake, such as "Linux x86_64"


def read_build_spec() -> Any:
    return json.loads((SCRIPT_DIRECTORY.parent / "spec.json").read_bytes())


def hash_files(root: Path, paths: Iterable[Path]) -> str:
    """Return the SHA-256 of the contents of `paths` and of their names relative to `root`."""
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, paths)):
        digest.update(f"{path.relative_to(root).as_posix()}\0".encode())
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def get_cache_path(name: str, *keys: str) -> Path | None:
    """Return a path in ccache's directory for `keys` and these scripts, or None without ccache."""
    launcher = shutil.which(os.environ.get("CMAKE_CXX_COMPILER_LAUNCHER", ""))
    if not launcher or Path(launcher).name != "ccache":
        return None
    cache_directory = subprocess.check_output([launcher, "--get-config", "cache_dir"], text=True)
    key = json.dumps([*keys, hash_files(SCRIPT_DIRECTORY, SCRIPT_DIRECTORY.glob("*.py"))])
    file_name = f"{name}-{hashlib.sha256(key.encode()).hexdigest()}"
    return Path(cache_directory.strip(), "fast-build", file_name)


def write_cache_entry(cache_path: Path | None, text: str) -> None:
    if cache_path and os.access(cache_path.parents[1], os.W_OK):
        cache_path.parent.mkdir(exist_ok=True)
        temp_path = cache_path.with_suffix(f".{os.getpid()}")
        temp_path.write_text(text)
        temp_path.replace(cache_path)


def hash_source(source_directory: Path, build_directory: Path) -> None:
    """Write the source's hash to `build_directory`.

    spdlog is excluded: it is not compiled, and it is the only difference between Debian's copy of
    a release and upstream's.
    """
    paths = [source_directory / "CMakeLists.txt"]
    for name in "cmake", "include", "src":
        paths += (p for p in (source_directory / name).rglob("*") if "spdlog" not in p.parts)
    build_directory.mkdir(exist_ok=True)
    (build_directory / SOURCE_HASH_FILE).write_text(hash_files(source_directory, paths))


def needs_smoke_test(build_directory: Path) -> bool:
    """Return False for a validated source, and for a quick build, which cannot be published."""
    validated_sources = json.loads((SCRIPT_DIRECTORY / "validated_sources.json").read_bytes())
    source_hash = (build_directory / SOURCE_HASH_FILE).read_text()
    platforms = validated_sources.get(source_hash, {}).get("platforms", [])
    is_validated = (build_directory / PLATFORM_FILE).read_text() in platforms
    return not is_validated and "ONEDNN_QUICK" not in os.environ


def plan_units(source_directory: Path, build_directory: Path) -> None:
    """Edit the source, write the unity files, and configure the build again to use them."""
    with_smoke_test = needs_smoke_test(build_directory)
    if with_smoke_test and (reason := smoke_test.get_unsupported_reason(source_directory)):
        print(f"Fast build disabled, because its smoke test cannot run: {reason}")
        return
    patch_growth = read_build_spec().get("patch_growth", {})
    source_edits.disable_inlining(source_directory)
    source_root = source_directory / "src"
    prelude = source_edits.hide_blas(source_root)
    planner = UnityPlanner(source_root, build_directory, prelude, patch_growth, with_smoke_test)
    cache_path = get_cache_path(
        "units",
        (build_directory / SOURCE_HASH_FILE).read_text(),
        hash_files(build_directory, (build_directory / "include").rglob("*")),
        repr(list(planner.groups.items())).replace(str(source_directory.parent), ""),
        os.environ.get("CCACHE_COMPILERCHECK", ""),
        json.dumps(patch_growth),
    )
    if cache_path and cache_path.exists():
        units = json.loads(cache_path.read_bytes())
    else:
        units = planner.plan_units()
        write_cache_entry(cache_path, json.dumps(units))
    planner.write(units)
    estimates = {unit["name"]: unit["seconds"] for unit in units}
    if with_smoke_test:
        drivers = smoke_test.find_test_sets(source_directory)
        estimates |= dict.fromkeys(drivers, smoke_test.SECONDS_PER_DRIVER)
    # `toolkit build` parses this line to estimate the remaining time.
    print(f"Estimated seconds: {json.dumps(estimates)}", flush=True)
    flags = f"-DFAST_BUILD_PYTHON={sys.executable}", f"-DFAST_BUILD_SMOKE_TEST={with_smoke_test}"
    subprocess.run(["cmake", build_directory, *flags], check=True, stdout=subprocess.DEVNULL)


def run_smoke_test(source_directory: Path, build_directory: Path) -> None:
    """Run benchdnn, unless the cache has a result for the same object files."""
    if not (build_directory / "units.cmake").exists() or not needs_smoke_test(build_directory):
        return
    objects_hash = hash_files(build_directory, (build_directory / "src").rglob("*.o"))
    cache_path = get_cache_path("smoke-test", objects_hash)
    if cache_path and cache_path.exists():
        print(f"These objects have been tested before: {cache_path.read_text()}")
        return
    cmake_args = " ".join(read_build_spec()["cmake_args"])
    summary = smoke_test.run_drivers(
        source_directory,
        build_directory,
        is_partial_library=bool(re.search("ENABLE_(PRIMITIVE|WORKLOAD|GEMM_KERNELS)", cmake_args)),
        is_arm=(build_directory / PLATFORM_FILE).read_text().endswith(("aarch64", "arm64")),
    )
    write_cache_entry(cache_path, summary)
    print(summary)


def main(step: str, build_path: str) -> None:
    steps = {"hash-source": hash_source, "plan-units": plan_units, "smoke-test": run_smoke_test}
    build_directory = Path(build_path).absolute()
    if step == "hash-source" or (build_directory / PLATFORM_FILE).exists():
        steps[step](Path.cwd(), build_directory)


if __name__ == "__main__":
    main(*sys.argv[1:])
