"""List the files that this process has mapped, and identify an OpenMP runtime's family.

The wheels, the recipes' tests and the probes each get a copy of this file. It must import only
the standard library, and run on old versions of Python.
"""

import mmap


def read_mappings() -> "list[tuple[int, int, int, str, bool]]":
    """Return `(start, end, offset, path, is_executable)` for each file mapping of this process."""
    with open("/proc/self/maps", errors="surrogateescape") as maps_file:  # noqa: PTH123
        rows = [line.rstrip("\n").split(None, 5) for line in maps_file]
    mappings = []
    for address_range, permissions, offset, _, _, *path in rows:
        if path and path[0].startswith("/"):
            start, end = (int(address, 16) for address in address_range.split("-"))
            mappings.append((start, end, int(offset, 16), path[0], "x" in permissions))
    return mappings


def detect_openmp_family(path: str, banners: "dict[str, str]") -> str:
    """Return the family of the OpenMP runtime at `path`, or `unknown`.

    `banners` maps each LLVM-derived family to the vendor name in its version string. A runtime
    without LLVM's entry point is `gnu`.
    """
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:  # noqa: PTH123
        for family, banner in banners.items():
            if content.find(f"{banner} OMP version".encode()) >= 0:
                return family
        return "gnu" if content.find(b"__kmpc_fork_call") < 0 else "unknown"
