"""Identify the local user at the other end of a loopback TCP connection."""

import os
import shutil
import socket
import sys
from pathlib import Path

from toolkit.core import process
from toolkit.core.context import Context
from toolkit.core.errors import NetworkError

Address = tuple[str, int]
_PROC_NET = Path("/proc/net")
_IPV4_MAPPED_PREFIX = bytes(10) + b"\xff\xff"
_MAX_SCANS = 3  # the kernel can omit a row while other sockets open and close


def require_owner_lookup() -> None:
    """Raise `NetworkError` on a host where `is_current_user` could never be true."""
    if not (_has_socket_table() or shutil.which("lsof")):
        raise NetworkError(
            "cannot start the mirror proxy: this host has neither /proc/net/tcp nor lsof, so "
            "connections from other local users could not be rejected. Mount /proc or install lsof."
        )


def is_current_user(context: Context, client: Address, server: Address) -> bool:
    """Return whether the effective user owns the socket that connects `client` to `server`.

    The result is False if the owner cannot be determined.
    """
    if not _has_socket_table():
        return _is_listed_by_lsof(context, client, server)
    for _ in range(_MAX_SCANS):
        if (uid := _find_owner_uid(client, server)) is not None:
            return uid == os.geteuid()
    return False


def _has_socket_table() -> bool:
    return os.access(_PROC_NET / "tcp", os.R_OK)


def _find_owner_uid(client: Address, server: Address) -> int | None:
    for table_name, prefix in ("tcp", b""), ("tcp6", _IPV4_MAPPED_PREFIX):
        if not (table_path := _PROC_NET / table_name).exists():
            continue
        expected = [_format_address(client, prefix), _format_address(server, prefix)]
        with table_path.open(encoding="ascii") as table:
            for row in map(str.split, table):
                # A closed socket has inode 0, and may be listed with uid 0 whoever owned it.
                if row[1:3] == expected and row[9] != "0":
                    return int(row[7])
    return None


def _format_address(address: Address, prefix: bytes) -> str:
    """The kernel prints an IP address as 32-bit words in host byte order."""
    packed = prefix + socket.inet_aton(address[0])
    integers = (int.from_bytes(packed[i : i + 4], sys.byteorder) for i in range(0, len(packed), 4))
    return "".join(f"{integer:08X}" for integer in integers) + f":{address[1]:04X}"


def _is_listed_by_lsof(context: Context, client: Address, server: Address) -> bool:
    filters = ["-a", f"-u{os.geteuid()}", f"-iTCP:{client[1]}"]
    output = process.run_command(context, ["lsof", "-nPw", "-Fn", *filters], check=False).stdout
    return f"n{client[0]}:{client[1]}->{server[0]}:{server[1]}" in output.splitlines()
