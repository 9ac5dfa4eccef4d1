"""Simulate a host behind a firewall. Run this in a new network namespace:

    python -m helpers.firewalled_host MIRROR_DIRECTORY WORK_DIRECTORY

The host reaches only nginx on loopback, which serves the mirror with basic authentication and a
private CA. The user has an empty cache, a `.condarc` and a `.netrc`. The toolkit's output goes to
`WORK_DIRECTORY/output.log`.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

from helpers.commands import TOOLKIT_COMMAND
from helpers.http_servers import serve_nginx
from helpers.network_setup import write_file, write_netrc

SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1


def run_all_commands(directory, channel_directory, channel_url, env):
    """Publish to `channel_directory`, and install from `channel_url`, which serves it."""
    log_path = directory / "output.log"
    for args in (
        ("build", "--prebuilt", "-o", "output"),
        ("verify", "output"),
        ("publish", "output", "--to", channel_directory),
        ("install", "--channel", channel_url, "--prefix", "env"),
        ("feedstock", "init", "feedstock", "--maintainer=octocat", "--platform=linux-64"),
        ("feedstock", "lint", "feedstock"),
    ):
        with log_path.open("a") as log:
            command = [*TOOLKIT_COMMAND, *args]
            result = subprocess.run(command, cwd=directory, env=env, stdout=log, stderr=log)
        assert result.returncode == 0, log_path.read_text()


def create_user(directory):
    """Create `directory/home`, and return the user's environment variables."""
    write_file(directory / "home/.gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n")
    return {"HOME": directory / "home", "PATH": os.defpath, "PYTHONPATH": os.environ["PYTHONPATH"]}


def main(mirror_directory, directory):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("lo", "e"))] == ["lo"]
    with socket.socket() as control_socket:
        fcntl.ioctl(control_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    env = create_user(directory)
    (directory / "server").mkdir()
    with serve_nginx(directory / "server") as nginx:
        (nginx.root / "conda-forge").symlink_to(mirror_directory)
        base_url = f"{nginx.tls_url}/basic"
        condarc = f"channel_alias: {base_url}\nssl_verify: {nginx.ca_certificate}\n"
        write_file(directory / "home/.condarc", condarc)
        write_netrc(directory / "home")
        run_all_commands(directory, nginx.root / "team", f"{base_url}/team", env)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
