"""Each type of credential authenticates to a real server, and appears in no output or file."""

import json
import shutil
import sys

import pytest
from helpers.commands import run_toolkit, spawn_toolkit
from helpers.http_servers import (
    SECRET,
    USERNAME,
    WRONG_SECRET,
    serve_responses,
    serve_unresponsive,
)
from helpers.network_setup import add_userinfo, assert_no_secret, create_channel_handler, write_file
from helpers.sample_channels import (
    compute_sha256,
    copy_channel,
    create_package,
    create_private_channel,
    read_installed_records,
)

from toolkit.core.errors import InputError, NetworkError
from toolkit.core.location import Location
from toolkit.network.download import download_file

AUTH_TYPES_AND_SOURCES = [
    *((auth_type, "file") for auth_type in ("basic", "bearer", "token")),
    *((auth_type, "keyring") for auth_type in ("basic", "bearer", "token")),
    ("basic", "netrc"),
    ("basic", "url"),
    ("token", "url"),
]


@pytest.fixture(scope="module")
def server(nginx):
    """nginx, serving a private channel as `tiny`."""
    create_private_channel(nginx.root / "tiny")
    return nginx


@pytest.fixture
def secrets_directory(tmp_path_factory):
    """A directory for credential files, outside the `tmp_path` that is searched for secrets."""
    return tmp_path_factory.mktemp("secrets")


@pytest.fixture
def credential_injector(secrets_directory, monkeypatch):
    """A function that stores a credential in `source`, and returns the URL of `path`."""

    def inject_credential(auth_type, source, secret, server_url, path):
        entry = {
            "basic": {"BasicHTTP": {"username": USERNAME, "password": secret}},
            "bearer": {"BearerToken": secret},
            "token": {"CondaToken": secret},
        }[auth_type]
        if source == "file":
            write_file(secrets_directory / "auth.json", json.dumps({"127.0.0.1": entry}))
            monkeypatch.setenv("RATTLER_AUTH_FILE", str(secrets_directory / "auth.json"))
        elif source == "netrc":
            netrc = f"machine 127.0.0.1\r\nlogin {USERNAME}\r\npassword {secret}\r\n"
            write_file(secrets_directory / "netrc", netrc)
            monkeypatch.setenv("NETRC", str(secrets_directory / "netrc"))
        elif source == "keyring":
            monkeypatch.setenv("TEST_KEYRING_ENTRY", json.dumps(entry))
        elif auth_type == "basic":
            server_url = add_userinfo(server_url, password=secret)
        else:
            server_url += f"/t/{secret}"
        return f"{server_url}/{path}"

    return inject_credential


@pytest.mark.parametrize(("auth_type", "source"), AUTH_TYPES_AND_SOURCES)
def test_http_credential_does_not_leak(
    installer, server, credential_injector, tmp_path, monkeypatch, auth_type, source
):
    results, channel_path = [], f"{auth_type}/tiny"

    def run_install(server_url, path, *args, secret=SECRET, exit_code=0):
        url = credential_injector(auth_type, source, secret, server_url, path)
        results.append(installer(url, *args, exit_code=exit_code))
        return results[-1].stderr

    server.redirect_target_log.write_text("")
    run_install(server.url, "away/tiny")
    access_log = server.redirect_target_log.read_text()
    assert "libonednn" in access_log
    assert all(line.endswith(" - -") for line in access_log.splitlines())
    assert SECRET not in access_log

    run_install(server.url, channel_path, "--omp=intel", "--json")
    recorded_url = read_installed_records(tmp_path / "env")["onednn"]["url"]
    assert recorded_url.startswith(f"{server.url}/{channel_path}/")
    run_install(server.url, channel_path, "--print=environment.yml")
    run_install(server.url, channel_path, "--print=pixi.toml")
    run_install(server.url, channel_path, "--print=pip", exit_code=4)
    run_install(server.url, channel_path, "--omp=gnu", "pytorch", exit_code=2)
    stderr = run_install(server.url, channel_path, "--json", secret=WRONG_SECRET, exit_code=4)
    assert "wrong or have expired" in stderr
    assert "403 Forbidden" in run_install(server.url, "forbidden/tiny", exit_code=4)
    assert "404 Not Found" in run_install(server.url, "missing/tiny", exit_code=4)
    assert "certificate" in run_install(server.tls_url, channel_path, exit_code=4)
    monkeypatch.setenv("TOOLKIT_TIMEOUT", "0.1")
    with serve_unresponsive() as url:
        assert "timed out" in run_install(url, channel_path, exit_code=4)
    assert_no_secret(results, tmp_path)


def test_aws_keys_do_not_leak(
    installer, s3_target, nginx, private_channel, secrets_directory, tmp_path, monkeypatch
):
    results, package_path = [], create_package(tmp_path / "new", "a")

    def publish_and_install(exit_code, target=s3_target):
        args = package_path, "--to", target, "--no-consumers", "--json"
        results.append(run_toolkit("publish", *args, exit_code=exit_code))
        results.append(installer(target, exit_code=exit_code))
        return results[-1].stderr

    copy_channel(s3_target, private_channel)
    publish_and_install(0)
    assert "create the bucket" in publish_and_install(4, "s3://nonesuch/x")
    assert "s3://BUCKET/PREFIX" in publish_and_install(2, f"s3://{USERNAME}:{SECRET}/x@packages/x")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", WRONG_SECRET)
    assert "wrong or have expired" in publish_and_install(4)
    keys = {"S3Credentials": {"access_key_id": USERNAME, "secret_access_key": SECRET}}
    write_file(secrets_directory / "auth.json", json.dumps({"s3://packages": keys}))
    monkeypatch.setenv("RATTLER_AUTH_FILE", str(secrets_directory / "auth.json"))
    publish_and_install(0)
    monkeypatch.delenv("RATTLER_AUTH_FILE")
    monkeypatch.setenv("AWS_SESSION_TOKEN", SECRET)
    publish_and_install(4)
    with serve_responses(lambda request: (403, {}, str(request.headers).encode())) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        assert "403 Forbidden" in publish_and_install(4)
    monkeypatch.setenv("AWS_ENDPOINT_URL", nginx.tls_url)
    assert "AWS_CA_BUNDLE" in publish_and_install(4)
    monkeypatch.setenv("TOOLKIT_TIMEOUT", "0.1")
    with serve_unresponsive() as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        assert "timed out" in publish_and_install(4)
        for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN":
            monkeypatch.delenv(name)
        assert "needs credentials" in publish_and_install(4)
    assert_no_secret(results, tmp_path)


def test_missing_credentials_are_reported(installer, server):
    assert "none were sent" in installer(f"{server.url}/basic/tiny", exit_code=4).stderr


def test_missing_extra_is_reported(installer, server, monkeypatch):
    monkeypatch.delitem(sys.modules, "toolkit.channel.storage.s3", raising=False)
    for module_name in "keyring", "boto3":
        monkeypatch.setitem(sys.modules, module_name, None)
    assert ".[keyring]" in installer(f"{server.url}/basic/tiny", exit_code=4).stderr
    assert ".[s3]" in installer("s3://packages/x", exit_code=2).stderr


def test_same_origin_redirect_preserves_credentials(
    installer, server, credential_injector, tmp_path
):
    installer(credential_injector("bearer", "file", SECRET, server.url, "renamed/tiny"))
    assert "onednn" in read_installed_records(tmp_path / "env")


def test_base_url_on_another_origin_receives_no_credentials(installer, server, credential_injector):
    channel_directory = shutil.copytree(server.root / "tiny", server.root / "external")
    repodata_path, requests = channel_directory / "linux-64/repodata.json", []
    with serve_responses(create_channel_handler(channel_directory, requests)) as url:
        repodata = json.loads(repodata_path.read_text())
        repodata["info"]["base_url"] = f"{url}/linux-64/"
        repodata_path.write_text(json.dumps(repodata))
        installer(credential_injector("bearer", "file", SECRET, server.url, "bearer/external"))
    assert {request.headers["Authorization"] for request in requests} == {None}


def test_download_uses_stored_credentials(context, server, credential_injector):
    content = (server.root / "tiny/noarch/repodata.json").read_bytes()
    path = "token/tiny/noarch/repodata.json"
    location = Location(credential_injector("token", "file", SECRET, server.url, path))
    with pytest.raises(InputError, match="The download was discarded"):
        download_file(context, location, "0" * 64)
    assert download_file(context, location, compute_sha256(content)).read_bytes() == content
    with pytest.raises(NetworkError, match="403 Forbidden"):
        download_file(context, Location(f"{server.url}/forbidden/source.tar.gz"))


def test_ssl_cert_file_adds_private_ca(server, stub_conda_forge, credential_injector, tmp_path):
    url = credential_injector("basic", "netrc", SECRET, server.tls_url, "basic/tiny")
    args = "--channel", url, "--mirror", stub_conda_forge, "--prefix", "env", "--no-proof"
    result = spawn_toolkit("install", *args, env={"SSL_CERT_FILE": server.ca_certificate})
    assert "onednn" in read_installed_records(tmp_path / "env")
    assert_no_secret([result], tmp_path)
