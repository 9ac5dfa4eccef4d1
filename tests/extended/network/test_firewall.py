"""Run every command on a host that reaches only a mirror that requires credentials."""

import base64
import os
import sys
from pathlib import Path

import pytest
from helpers import firewalled_host
from helpers.commands import run_command
from helpers.http_servers import SECRET, USERNAME, serve_responses

from toolkit.artifacts import CondaPackage
from toolkit.conda.public_channel import CONDA_FORGE_URL
from toolkit.core.context import Context
from toolkit.core.filesystem import write_atomically
from toolkit.network.http_client import HttpClient
from toolkit.network.request_errors import NotFoundError

UNSHARE_COMMAND = "unshare", "--map-root-user", "--net"


def populate_mirror(mirror_directory, directory):
    """Run the commands once with network access, and save each conda-forge file they request."""

    def handle_request(request):
        path, url = mirror_directory / request.path[1:], CONDA_FORGE_URL + request.path
        if not path.exists():
            try:
                write_atomically(path, b"".join(HttpClient(Context(), url, None).stream(url)))
            except NotFoundError:
                return 404, {}, b""
        return 200, {}, path.read_bytes()

    with serve_responses(handle_request) as url:
        env = firewalled_host.create_user(directory) | {"TOOLKIT_MIRROR": url}
        firewalled_host.run_all_commands(directory, directory / "team", directory / "team", env)


def test_all_commands_work_behind_firewall(shared_cache, tmp_path):
    if run_command(*UNSHARE_COMMAND, "true", check=False).exit_code:
        pytest.skip("this host does not allow a new network namespace")
    mirror_directory = Path(os.environ.get("TOOLKIT_TEST_MIRROR") or tmp_path / "mirror")
    if not mirror_directory.exists():
        populate_mirror(mirror_directory, tmp_path / "online")
    directory = tmp_path / "firewalled"
    directory.mkdir()
    module_name = firewalled_host.__name__
    run_command(*UNSHARE_COMMAND, sys.executable, "-m", module_name, mirror_directory, directory)

    assert "Smoke test passed" in (directory / "output.log").read_text()
    secrets = SECRET.encode(), base64.b64encode(f"{USERNAME}:{SECRET}".encode())
    inputs = [directory / name for name in ("home/.netrc", "server/users", "server/nginx.conf")]
    for path in directory.rglob("*"):
        if path.is_file() and not path.is_symlink() and path not in inputs:
            content = path.read_bytes()
            assert not any(secret in content for secret in secrets), path
    outputs = [path.read_bytes() for path in (directory / "feedstock/recipe").glob("*.*")]
    for path in directory.glob("server/root/team/*/*.conda"):
        outputs += [member.read(member.size) for member in CondaPackage(path).iter_members()]
    assert len(outputs) > 100
    assert not any(text in output for output in outputs for text in (*secrets, b"//127.0.0.1"))
