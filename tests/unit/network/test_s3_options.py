"""pixi's `s3-options`. `AWS_ENDPOINT_URL` names a loopback server, so no request can reach AWS."""

import json

import pytest
from helpers.http_servers import SECRET, serve_responses
from helpers.network_setup import write_file

from toolkit.channel.storage import reachability
from toolkit.channel.storage.s3 import S3Store
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.location import Location

OPTIONS = 'endpoint-url = "{url}"\nregion = "team-region"\nforce-path-style = true\n'


@pytest.fixture
def servers(tmp_path, monkeypatch):
    """The URL of the bucket's server, its requests, and those of the default endpoint."""
    requests, default_requests = [], []
    keys = {"S3Credentials": {"access_key_id": "pixi-key", "secret_access_key": SECRET}}
    write_file(tmp_path / "home/.rattler/credentials.json", json.dumps({"s3://packages": keys}))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "aws-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    with (
        serve_responses(lambda request: requests.append(request) or (200, {}, b"")) as url,
        serve_responses(
            lambda request: default_requests.append(request) or (200, {}, b"")
        ) as default_url,
    ):
        monkeypatch.setenv("AWS_ENDPOINT_URL", default_url)
        yield url, requests, default_requests


@pytest.mark.parametrize(
    ("name", "table", "working_directory"),
    [
        ("home/.pixi/config.toml", "s3-options", "."),
        (".pixi/config.toml", "s3-options", "."),
        ("pixi.toml", "workspace.s3-options", "home"),
        ("pyproject.toml", "tool.pixi.project.s3-options", "."),
    ],
)
def test_options_select_endpoint(servers, tmp_path, monkeypatch, name, table, working_directory):
    url, requests, default_requests = servers
    write_file(tmp_path / name, f"[{table}.packages]\n{OPTIONS.format(url=url)}")
    monkeypatch.chdir(working_directory)
    monkeypatch.setattr(reachability, "is_on_internet", lambda url: True)
    bucket = S3Store(Context(), Location("s3://packages/team"))
    bucket.put("key", b"content", None)
    assert bucket.is_public()
    assert not default_requests
    upload, anonymous_request = requests
    assert upload.path == "/packages/team/key"
    assert "Credential=pixi-key/" in upload.headers["Authorization"]
    assert "/team-region/s3/" in upload.headers["Authorization"]
    assert "Authorization" not in anonymous_request.headers


@pytest.mark.parametrize(
    ("name", "table"),
    [(".pixi/config.toml", "s3-options.packages"), ("pixi.toml", "workspace.s3-options.other")],
)
def test_options_do_not_redirect_bucket_that_pixi_has_no_keys_for(servers, tmp_path, name, table):
    url, requests, default_requests = servers
    write_file(tmp_path / name, f"[{table}]\n{OPTIONS.format(url=url)}")
    S3Store(Context(), Location("s3://other/team")).put("key", b"content", None)
    assert (len(requests), len(default_requests)) == (0, 1)


@pytest.mark.parametrize("text", ['region = "a"', "endpoint-url = 1", 'endpoint-url = "'])
def test_invalid_options_are_rejected(servers, tmp_path, text):
    write_file(tmp_path / "pixi.toml", f"[workspace.s3-options.packages]\n{text}\n")
    with pytest.raises(InputError, match="s3-options"):
        S3Store(Context(), Location("s3://packages/team"))
