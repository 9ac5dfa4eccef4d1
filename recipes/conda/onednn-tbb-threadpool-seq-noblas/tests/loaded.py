"""What a process has mapped, and whose OpenMP runtime a file is.

This file stands alone, and runs on old Pythons. The recipes' tests and the toolkit's probes each
get a copy of it.
"""

import mmap


def mappings() -> "list[tuple[int, int, int, str, bool]]":
    """The start, end, offset and path of each mapped part of a file, and whether it is code."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:  # noqa: PTH123
        rows = [line.rstrip("\n").split(None, 5) for line in maps]
    found = []
    for addresses, permissions, offset, _, _, *path in rows:
        if path and path[0].startswith("/"):
            start, end = (int(address, 16) for address in addresses.split("-"))
            found.append((start, end, int(offset, 16), path[0], "x" in permissions))
    return found


def openmp_family(path: str, banners: "dict[str, str]") -> str:
    """`banners` has the maker that each family of LLVM's lineage names. The rest are GNU's."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:  # noqa: PTH123
        for family, banner in banners.items():
            if content.find(f"{banner} OMP version".encode()) >= 0:
                return family
        return "gnu" if content.find(b"__kmpc_fork_call") < 0 else "unknown"
