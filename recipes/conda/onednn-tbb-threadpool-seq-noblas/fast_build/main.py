"""The fast build's three steps. build.sh calls each in the source's folder.

main.py identify BUILD_FOLDER   before CMake runs, since that edits the source
main.py join BUILD_FOLDER       after it, to put larger units in the place of the source files
main.py prove BUILD_FOLDER      after the build, to test the result if the source is a new one

The last two do nothing unless cmake/fast-build.cmake has run, with GCC as the compiler.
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

import edits
import proof
from join import Joiner

HERE = Path(__file__).parent
SOURCE_DIGEST = "source.sha256"
PROCESSOR = "fast-build-processor.txt"  # which CMake writes


def build_spec() -> Any:
    return json.loads((HERE.parent / "spec.json").read_bytes())


def digest_of(folder: Path, files: Iterable[Path]) -> str:
    found = hashlib.sha256()
    for file in sorted(filter(Path.is_file, files)):
        found.update(f"{file.relative_to(folder).as_posix()}\0".encode())
        found.update(hashlib.sha256(file.read_bytes()).digest())
    return found.hexdigest()


def remembered(name: str, *keys: str) -> Path | None:
    """A file in the compile cache's folder, for the next build with the same keys and scripts."""
    launcher = shutil.which(os.environ.get("CMAKE_CXX_COMPILER_LAUNCHER", ""))
    if not launcher or Path(launcher).name != "ccache":
        return None
    cache = subprocess.check_output([launcher, "--get-config", "cache_dir"], text=True).strip()
    key = json.dumps([*keys, digest_of(HERE, HERE.glob("*.py"))])
    return Path(cache, "fast-build", f"{name}-{hashlib.sha256(key.encode()).hexdigest()}")


def remember(file: Path | None, text: str) -> None:
    if file and os.access(file.parents[1], os.W_OK):
        file.parent.mkdir(exist_ok=True)
        partial = file.with_suffix(f".{os.getpid()}")
        partial.write_text(text)
        partial.replace(file)


def identify(source: Path, build: Path) -> None:
    """Debian's copy of a release differs from upstream's only in spdlog, which is not compiled."""
    files = [file for part in ("cmake", "include", "src") for file in (source / part).rglob("*")]
    kept = [source / "CMakeLists.txt", *(file for file in files if "spdlog" not in file.parts)]
    build.mkdir(exist_ok=True)
    (build / SOURCE_DIGEST).write_text(digest_of(source, kept))


def needs_proof(build: Path) -> bool:
    """A quick build is for no one's use, and cannot be published."""
    tried = json.loads((HERE / "tried.json").read_bytes())
    processors = tried.get((build / SOURCE_DIGEST).read_text(), {}).get("processors", [])
    return (build / PROCESSOR).read_text() not in processors and "ONEDNN_QUICK" not in os.environ


def join(source: Path, build: Path) -> None:
    proves = needs_proof(build)
    if proves and (obstacle := proof.obstacle(source)):
        print(f"Compiling as upstream does, since a fast build could not be tested: {obstacle}")
        return
    growth = build_spec().get("patch_growth", {})
    edits.keep_out_of_line(source)
    joiner = Joiner(source / "src", build, edits.hide_blas(source / "src"), growth, proves)
    file = remembered(
        "units",
        (build / SOURCE_DIGEST).read_text(),
        digest_of(build, (build / "include").rglob("*")),
        repr(list(joiner.groups.items())).replace(str(source.parent), ""),
        os.environ.get("CCACHE_COMPILERCHECK", ""),
        json.dumps(growth),
    )
    if file and file.exists():
        units = json.loads(file.read_bytes())
    else:
        units = joiner.plan()
        remember(file, json.dumps(units))
    joiner.write(units)
    work = {unit["name"]: unit["seconds"] for unit in units}
    if proves:
        work |= dict.fromkeys(proof.drivers(source), proof.SECONDS_A_DRIVER)
    print(f"Seconds ahead: {json.dumps(work)}", flush=True)
    settings = f"-DFAST_BUILD_PYTHON={sys.executable}", f"-DFAST_BUILD_PROVES={proves}"
    subprocess.run(["cmake", build, *settings], check=True, stdout=subprocess.DEVNULL)


def prove(source: Path, build: Path) -> None:
    if not (build / "units.cmake").exists() or not needs_proof(build):
        return
    file = remembered("proof", digest_of(build, (build / "src").rglob("*.o")))
    if file and file.exists():
        print(f"These objects have been tested before: {file.read_text()}")
        return
    arguments = build_spec()["cmake_args"]
    is_cut_down = bool(re.search("ENABLE_(PRIMITIVE|WORKLOAD|GEMM_KERNELS)", " ".join(arguments)))
    is_arm = (build / PROCESSOR).read_text().endswith(("aarch64", "arm64"))
    result = proof.run(source, build, is_cut_down, is_arm)
    remember(file, result)
    print(result)


if __name__ == "__main__":
    step, folder = sys.argv[1], Path(sys.argv[2]).absolute()
    if step == "identify" or (folder / PROCESSOR).exists():
        {"identify": identify, "join": join, "prove": prove}[step](Path.cwd(), folder)
