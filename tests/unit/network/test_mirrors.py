"""Mirror and proxy settings, with mock servers."""

import pytest
from helpers.commands import run_toolkit
from helpers.http_servers import SECRET, USERNAME, WRONG_SECRET, serve_responses
from helpers.network_setup import (
    BASIC_AUTHORIZATION,
    add_userinfo,
    create_channel_handler,
    format_requests,
    write_file,
)

pytestmark = pytest.mark.usefixtures("blocked_internet")
PROXIED_HOST = "mirror.invalid"  # reachable only through a test's proxy


def test_mirror_precedence_is_flag_then_variable_then_files(
    private_installer, stub_conda_forge, tmp_path, monkeypatch
):
    write_file(tmp_path / "home/.condarc", f"channel_alias: https://{PROXIED_HOST}")
    write_file(tmp_path / "toolkit.toml", 'mirror = "./from-file"')
    assert "from-file" in private_installer(exit_code=2).stderr
    monkeypatch.setenv("TOOLKIT_MIRROR", "./from-variable")
    assert "from-variable" in private_installer(exit_code=2).stderr
    private_installer("--mirror", stub_conda_forge)


def test_each_server_receives_only_its_own_credentials(private_channel, stub_conda_forge):
    channel_requests, mirror_requests = [], []
    with (
        serve_responses(create_channel_handler(private_channel, channel_requests)) as channel_url,
        serve_responses(create_channel_handler(stub_conda_forge, mirror_requests)) as mirror_url,
    ):
        args = "install", "--channel", add_userinfo(channel_url, "a", WRONG_SECRET)
        run_toolkit(*args, "--mirror", add_userinfo(mirror_url), "-p", "env", "--no-proof")
        headers = {request.headers["Authorization"] for request in mirror_requests}
        assert headers == {BASIC_AUTHORIZATION}
        assert BASIC_AUTHORIZATION not in format_requests(channel_requests)
        mirror_requests.clear()
        run_toolkit(*args, "--mirror", f"{mirror_url}/x", "-p", "b", "--dry-run")
    assert mirror_requests
    assert "authorization" not in format_requests(mirror_requests).lower()


def test_mirror_token_does_not_follow_redirect(private_installer, stub_conda_forge):
    requests = []
    with (
        serve_responses(create_channel_handler(stub_conda_forge, requests)) as storage_url,
        serve_responses(
            lambda request: (302, {"Location": storage_url + request.path}, b"")
        ) as url,
    ):
        private_installer("--mirror", f"{url}/t/{SECRET}/forge")
    assert SECRET not in format_requests(requests)


@pytest.mark.parametrize("source", ["condarc", "condarc-host", "pixi", "variable"])
def test_configured_proxy_is_used(
    private_installer, stub_conda_forge, tmp_path, monkeypatch, source
):
    requests = []
    with serve_responses(create_channel_handler(stub_conda_forge, requests)) as url:
        proxy_url = add_userinfo(url)
        monkeypatch.delenv("no_proxy")
        if source == "variable":
            monkeypatch.setenv("http_proxy", proxy_url)
        elif source == "pixi":
            monkeypatch.delenv("https_proxy")
            write_file(tmp_path / "home/.pixi/config.toml", f'[proxy-config]\nhttp = "{proxy_url}"')
        else:
            key = "http" if source == "condarc" else f"http://{PROXIED_HOST}"
            write_file(tmp_path / "home/.condarc", f"proxy_servers:\n  '{key}': {proxy_url}")
        private_installer("--mirror", f"http://a:b@{PROXIED_HOST}/forge")
    assert all(request.path.startswith(f"http://{PROXIED_HOST}/forge/") for request in requests)
    assert {request.headers["Proxy-Authorization"] for request in requests} == {BASIC_AUTHORIZATION}


@pytest.mark.parametrize(
    ("scheme", "status", "expected_advice"),
    [
        ("https", 403, "allow the host"),
        ("https", 407, "requires valid credentials"),
        ("http", 407, "requires valid credentials"),
    ],
)
def test_proxy_rejection_is_reported(
    private_installer, monkeypatch, scheme, status, expected_advice
):
    with serve_responses(lambda request: (status, {}, b"")) as proxy_url:
        monkeypatch.setenv(f"{scheme}_proxy", add_userinfo(proxy_url))
        results = [private_installer("--mirror", f"{scheme}://{PROXIED_HOST}/forge", exit_code=4)]
        if scheme == "https":
            monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://{PROXIED_HOST}")
            monkeypatch.setenv("AWS_ACCESS_KEY_ID", USERNAME)
            monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
            args = "--channel=s3://a/b", "--prefix=env"
            results.append(run_toolkit("install", *args, exit_code=4))
    for result in results:
        assert f"the proxy {proxy_url} rejected" in result.stderr
        assert str(status) in result.stderr
        assert expected_advice in result.stderr


@pytest.mark.parametrize(
    ("path", "text", "expected_message"),
    [
        (".condarc", f"channel_alias: [https://a:{SECRET}@b", "not valid YAML"),
        (".condarc", "- a", "key: value"),
        (".condarc", "proxy_servers: none", "must be a mapping"),
        (".condarc", "channel_alias: s3://bucket", "cannot read"),
        (".pixi/config.toml", "[mirrors", "not valid TOML"),
    ],
)
def test_invalid_setting_is_reported(private_installer, tmp_path, path, text, expected_message):
    write_file(tmp_path / "home" / path, text)
    assert expected_message in private_installer(exit_code=2).stderr


def test_mirror_that_returns_403_for_missing_files_is_read(
    private_installer, stub_conda_forge, tmp_path
):
    def handle_request(request):
        status, headers, body = create_channel_handler(stub_conda_forge)(request)
        return (403 if status == 404 else status), headers, body

    with serve_responses(handle_request) as url:
        private_installer("--mirror", f"{add_userinfo(url)}/a/../forge")
    assert list(tmp_path.glob("env/conda-meta/onednn-*.json"))
