"""conda-forge through a mirror on nginx, which requires credentials and has a private CA."""

import select
import socket
import sys
from urllib.parse import urlsplit

import pytest
from helpers.commands import run_toolkit
from helpers.http_servers import SECRET, USERNAME, WRONG_SECRET, serve_responses
from helpers.network_setup import BASIC_AUTHORIZATION, add_userinfo, write_file, write_netrc
from helpers.sample_channels import read_installed_records

from toolkit.conda.environments import list_public_records
from toolkit.conda.public_channel import CONDA_FORGE_URL, DEFAULT_CHANNEL_ALIAS, get_public_channel
from toolkit.core import process
from toolkit.core.context import Context
from toolkit.core.errors import NetworkError

pytestmark = pytest.mark.usefixtures("blocked_internet")


@pytest.mark.parametrize(
    ("path", "template"),
    [
        ("home/.condarc", "\ufeffchannel_alias: BASE/\r\n"),
        ("home/.config/conda/condarc.d/a.yml", "custom_channels: {conda-forge: BASE}"),
        ("home/.conda/condarc", "custom_multichannels: {conda-forge: [BASE/conda-forge]}"),
        ("home/.condarc", "channels: [BASE/other, BASE/conda-forge]"),
        ("home/.mambarc", "mirrored_channels: {conda-forge: [BASE/gone, BASE/conda-forge]}"),
        ("home/.pixi/config.toml", '[mirrors]\n"FORGE/" = ["oci://x.invalid", "BASE/conda-forge"]'),
        (".pixi/config.toml", '[mirrors]\n"ALIAS" = ["BASE"]'),
        ("toolkit.toml", 'mirror = "BASE/conda-forge"'),
    ],
)
def test_configured_mirror_is_read_with_stored_credentials(
    private_installer, mirror_server, tmp_path, path, template
):
    base_url = f"{mirror_server.url}/basic"
    text = template.replace("BASE", base_url).replace("FORGE", CONDA_FORGE_URL)
    write_file(tmp_path / path, text.replace("ALIAS", DEFAULT_CHANNEL_ALIAS))
    assert "none were sent" in private_installer(exit_code=4).stderr
    write_netrc(tmp_path / "home")
    private_installer()
    assert read_installed_records(tmp_path / "env")["libgomp"]["url"].startswith(base_url)


@pytest.mark.parametrize("template", ["//USER:$KEY@HOST/basic", "//HOST/t/${KEY}/token"])
def test_mirror_url_reads_secret_from_variable(
    private_installer, mirror_server, tmp_path, monkeypatch, template
):
    url = template.replace("USER", USERNAME).replace("HOST", urlsplit(mirror_server.url).netloc)
    write_file(tmp_path / "home/.condarc", f"channel_alias: http:{url}")
    assert "the variable KEY, which is not set" in private_installer(exit_code=2).stderr
    monkeypatch.setenv("KEY", WRONG_SECRET)
    assert "wrong or have expired" in private_installer(exit_code=4).stderr
    monkeypatch.setenv("KEY", SECRET)
    private_installer()
    assert "- conda-forge\n" in private_installer("--print=environment.yml").stdout


def test_private_ca_is_trusted_only_when_configured(private_installer, mirror_server, tmp_path):
    def write_condarc(setting):
        alias = f"channel_alias: {mirror_server.tls_url}/basic"
        write_file(tmp_path / "home/.condarc", f"{alias}\n{setting}")

    write_netrc(tmp_path / "home")
    write_condarc("")
    assert "is not trusted" in private_installer(exit_code=4).stderr
    write_condarc("ssl_verify: ~/none.pem")
    assert "none.pem" in private_installer(exit_code=2).stderr
    write_condarc("ssl_verify: false")
    assert "not checked" in private_installer("--dry-run").stderr
    write_condarc(f"ssl_verify: {mirror_server.ca_certificate}")
    assert "not checked" not in private_installer().stderr


def test_https_mirror_is_read_through_proxy_tunnel(mirror_server, tmp_path, monkeypatch):
    requests, server_url = [], urlsplit(mirror_server.tls_url)

    def forward_tunnel(request):
        requests.append((request.command, request.path, request.headers["Proxy-Authorization"]))
        with socket.create_connection((server_url.hostname, server_url.port)) as upstream:
            request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            peers = {request.connection: upstream, upstream: request.connection}
            while True:
                sender = select.select(list(peers), [], [])[0][0]
                if not (chunk := sender.recv(2**16)):
                    return 200, {}, b""
                peers[sender].sendall(chunk)

    write_netrc(tmp_path / "home")
    write_file(tmp_path / "home/.condarc", f"ssl_verify: {mirror_server.ca_certificate}")
    with (
        serve_responses(forward_tunnel) as proxy_url,
        Context(f"{mirror_server.tls_url}/basic/conda-forge") as context,
    ):
        monkeypatch.setenv("https_proxy", add_userinfo(proxy_url))
        monkeypatch.setenv("no_proxy", "other.invalid")
        content = b"".join(get_public_channel(context).stream("noarch/repodata.json"))
    assert content == (mirror_server.root / "conda-forge/noarch/repodata.json").read_bytes()
    assert requests == [("CONNECT", server_url.netloc, BASIC_AUTHORIZATION)]


def test_record_names_conda_forge_but_is_downloaded_from_mirror(mirror_server, tmp_path):
    write_netrc(tmp_path / "home")
    with Context(f"{mirror_server.url}/basic/conda-forge") as context:
        (record,) = list_public_records(context, ["libgomp"], "linux-64")
        assert "127.0.0.1" not in record.to_json()
        path = get_public_channel(context).download_file(record.url, record.sha256.hex())
    served_path = mirror_server.root / "conda-forge/linux-64" / record.file_name
    assert path.read_bytes() == served_path.read_bytes()


def test_tool_error_includes_cause_from_mirror_proxy(mirror_server):
    with (
        pytest.raises(NetworkError, match=r"(?s)401 Unauthorized.*424"),
        Context(f"{mirror_server.url}/basic/conda-forge") as context,
    ):
        url = f"{get_public_channel(context).get_builder_url()}/noarch/repodata.json"
        script = f"from urllib.request import urlopen; urlopen({url!r})"
        process.run_command(context, [sys.executable, "-c", script])


def test_source_url_reads_password_from_variable(mirror_server, monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    url = add_userinfo(mirror_server.url, password="$KEY") + "/basic/absent.tar.gz"
    assert "404 Not Found" in run_toolkit("gen-recipe", "--source", url, exit_code=4).stderr
