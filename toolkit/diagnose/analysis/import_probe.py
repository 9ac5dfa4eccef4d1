"""Import modules in the inspected environment's Python, which may be an old version.

Usage: import_probe.py REQUEST LOG. After each import, it appends a JSON snapshot to LOG.
"""

import importlib
import json
import os
import sys

from _onednn_loaded import read_mappings  # type: ignore[import-not-found]  # see core/probes.py


def capture_snapshot(slots: "dict[str, dict[str, int]]") -> "dict[str, object]":
    """Return the mapped files, and the file that each symbol in `slots` is bound to.

    `slots` maps a library's path and a symbol to the offset where the loader stores its address.
    """
    if sys.platform == "win32":
        return {"mapped": list_windows_modules(), "bindings": []}
    if sys.platform == "darwin":
        return {"mapped": list_macos_images(), "bindings": []}
    mappings = read_mappings()
    base_addresses = {path: start for start, _, offset, path, _ in reversed(mappings) if not offset}
    pointer_size = 8 if sys.maxsize > 2**32 else 4
    bindings = []
    with open("/proc/self/mem", "rb", buffering=0) as memory:  # noqa: PTH123
        for path in sorted(set(slots) & set(base_addresses)):
            for symbol, slot_offset in slots[path].items():
                memory.seek(base_addresses[path] + slot_offset)
                address = int.from_bytes(memory.read(pointer_size), sys.byteorder)
                target_path = next(
                    (name for start, end, _, name, _ in mappings if start <= address < end), None
                )
                # A slot that points into its own library has not been bound yet.
                bindings.append((path, symbol, None if target_path == path else target_path))
    return {"mapped": sorted(base_addresses), "bindings": bindings}


def list_windows_modules() -> "list[str]":
    import ctypes

    kernel32 = getattr(ctypes, "WinDLL")("kernel32")  # noqa: B009 (mypy knows it only on Windows)
    handles, used_bytes = (ctypes.c_void_p * 16384)(), ctypes.c_ulong()
    current_process = ctypes.c_void_p(-1)
    if not kernel32.K32EnumProcessModules(
        current_process, handles, ctypes.sizeof(handles), ctypes.byref(used_bytes)
    ):
        raise OSError("K32EnumProcessModules failed for the current process")
    path_buffer, paths = ctypes.create_unicode_buffer(32768), []
    for handle in handles[: used_bytes.value // ctypes.sizeof(ctypes.c_void_p)]:
        if kernel32.GetModuleFileNameW(ctypes.c_void_p(handle), path_buffer, len(path_buffer)):
            paths.append(path_buffer.value)
    return paths


def list_macos_images() -> "list[str]":
    import ctypes

    dyld = ctypes.CDLL(None)
    dyld._dyld_get_image_name.restype = ctypes.c_char_p
    names = map(dyld._dyld_get_image_name, range(dyld._dyld_image_count()))
    return [os.fsdecode(name) for name in names if name]


def main() -> None:
    with open(sys.argv[1]) as request_file:  # noqa: PTH123
        request = json.load(request_file)
    with open(sys.argv[2], "w") as log_file:  # noqa: PTH123
        del sys.argv[1:]
        for module in request["modules"]:
            error = None
            try:
                importlib.import_module(module)
            except BaseException as exception:
                error = f"{type(exception).__name__}: {exception}"
            snapshot = dict(capture_snapshot(request["slots"]), error=error)
            print(json.dumps(snapshot), file=log_file, flush=True)
    os._exit(0)  # a module's threads or exit handlers must not keep the process alive


if __name__ == "__main__":
    main()
