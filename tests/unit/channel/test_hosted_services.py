"""Uploads to a loopback mock of each hosted service."""

import json
import re

import pytest
from helpers.commands import run_toolkit
from helpers.hosted_services import BASIC_AUTHORIZATION, MOCK_SERVICES
from helpers.http_servers import SECRET, serve_responses
from helpers.publishing import run_publish
from helpers.sample_channels import create_package, create_wheel

from toolkit.channel.storage import reachability
from toolkit.channel.upload import protocols
from toolkit.channel.upload.services import SERVICES


@pytest.fixture(params=SERVICES)
def service(request, monkeypatch):
    """As on the internet, the API and the channel have two hosts. The mock is the proxy to both."""
    mock_service = MOCK_SERVICES[request.param]()
    mock_service.name = request.param
    monkeypatch.setenv(SERVICES[request.param].api_key_variable, SECRET)
    monkeypatch.setattr(reachability, "is_on_internet", lambda url: True)
    with serve_responses(mock_service) as url:
        monkeypatch.setenv("http_proxy", url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield mock_service


@pytest.fixture
def package_path(tmp_path):
    return create_package(tmp_path, "a")


def publish_to(service, *args, target_path=None, read_host="conda.service.invalid", exit_code=0):
    """Publish to `service`, assert that the output has no secret, and return stderr."""
    target = f"{service.name}+http://api.service.invalid/{target_path or service.target_path}"
    args += "--channel", f"http://{read_host}/{service.read_path}"
    if service.name == "anaconda":
        args += ("--public",)
    result = run_publish(target, *args, exit_code=exit_code)
    assert SECRET not in result.stdout + result.stderr
    return result.stderr


def test_package_is_uploaded_once(service, package_path, tmp_path):
    publish_to(service, package_path, "--dry-run")
    assert not service.files
    publish_to(service, package_path)
    assert service.files == {package_path.name: package_path.read_bytes()}
    publish_to(service, package_path)
    changed_path = create_package(tmp_path, "a", data=b"x")
    assert "raise the build number" in publish_to(service, changed_path, exit_code=1)
    assert "conda packages only" in publish_to(service, create_wheel(tmp_path, "b"), exit_code=2)
    assert not service.rejected_requests
    service.is_indexed = False
    assert "does not list it" in publish_to(service, package_path, exit_code=1)


@pytest.mark.parametrize("service", ["quetz"], indirect=True)
def test_target_accepts_read_url(service, package_path):
    publish_to(service, package_path, target_path=service.read_path)
    assert service.files


def test_mock_rejects_wrong_path(service, package_path):
    wrong_path = f"{service.target_path}s"
    publish_to(service, package_path, "--public", target_path=wrong_path, exit_code=4)
    assert service.rejected_requests
    assert not service.files


@pytest.mark.parametrize("service", ["anaconda", "cloudsmith"], indirect=True)
def test_api_key_is_not_sent_to_another_domain(service, package_path):
    stderr = publish_to(service, package_path, read_host="conda.other.invalid", exit_code=4)
    assert "none were sent" in stderr


@pytest.mark.parametrize(
    ("status", "expected_message"), [(401, "wrong or have expired"), (403, "Forbidden")]
)
def test_error_status_is_reported_without_api_key(service, package_path, status, expected_message):
    service.forced_status = status
    assert expected_message in publish_to(service, package_path, exit_code=4)


def test_incomplete_target_reports_what_is_missing(package_path, monkeypatch):
    def get_error(target, exit_code):
        return run_toolkit("publish", package_path, "--to", target, exit_code=exit_code).stderr

    for service in SERVICES.values():
        monkeypatch.delenv(service.api_key_variable, raising=False)
    with serve_responses(MOCK_SERVICES["quetz"]()) as url:
        assert "Set QUETZ_API_KEY" in get_error(f"quetz+{url}/team", 4)
        assert "cloudsmith+https://SERVER/OWNER/REPO" in get_error(f"cloudsmith+{url}/team", 2)
        assert "the directory that your web server serves" in get_error(f"{url}/team", 2)
        monkeypatch.setenv("ANACONDA_API_KEY", SECRET)
        assert "--channel URL" in get_error(f"anaconda+{url}/team", 2)


def test_variables_in_channel_are_required_only_where_it_is_read(package_path, monkeypatch):
    monkeypatch.delenv("READER_TOKEN", raising=False)
    monkeypatch.setenv("ANACONDA_API_KEY", SECRET)
    with serve_responses(MOCK_SERVICES["anaconda"]()) as url:
        args = package_path, "--channel", f"{url}/t/${{READER_TOKEN}}/team"
        run_publish("site", *args)
        assert "READER_TOKEN" in run_publish(f"anaconda+{url}/team", *args, exit_code=2).stderr


def test_api_key_does_not_follow_redirect(service, package_path):
    requests = []

    def handle_request(request):
        requests.append(request.path + str(request.headers))
        return 403, {}, b""

    with serve_responses(handle_request) as url:
        service.redirect_url = url
        publish_to(service, package_path, exit_code=4)
    assert SECRET not in "".join(requests)


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_upload_redirect_to_another_host_is_not_followed(service, package_path, status):
    requests = []
    with serve_responses(lambda request: requests.append(request) or (200, {}, b"log in")) as url:
        service.upload_redirect = status, url
        assert "another host" in publish_to(service, package_path, exit_code=4)
    assert not requests


def test_upload_follows_redirect_within_origin_only_if_method_is_preserved(service, package_path):
    service.upload_redirect = 302, "/moved"
    assert "give its final address" in publish_to(service, package_path, exit_code=4)
    service.upload_redirect = 307, "/moved"
    publish_to(service, package_path)
    assert service.files == {package_path.name: package_path.read_bytes()}


@pytest.mark.parametrize("source", ["netrc", "auth file"])
def test_password_is_not_converted_into_token(service, package_path, tmp_path, monkeypatch, source):
    monkeypatch.delenv(SERVICES[service.name].api_key_variable)
    if source == "netrc":
        entry = f"machine api.service.invalid login token password {SECRET}"
        (tmp_path / "home/.netrc").write_text(entry)
    else:
        entry = {"BasicHTTP": {"username": "token", "password": SECRET}}
        (tmp_path / "auth.json").write_text(json.dumps({"api.service.invalid": entry}))
        monkeypatch.setenv("RATTLER_AUTH_FILE", str(tmp_path / "auth.json"))
    if service.name == "artifactory":
        service.auth_header = "Authorization", BASIC_AUTHORIZATION
        publish_to(service, package_path)
        assert service.files
    else:
        assert "is not used as a key" in publish_to(service, package_path, exit_code=4)
    assert not [request for request in service.requests if SECRET in request]


def test_api_key_comes_from_keyring_or_url_despite_netrc_entry(tmp_path, monkeypatch):
    monkeypatch.delenv("QUETZ_API_KEY", raising=False)
    (tmp_path / "home/.netrc").write_text("machine 127.0.0.1 login ada password other")
    service = MOCK_SERVICES["quetz"]()
    cases = ("a", "", 0), ("b", f"{SECRET}@", 0), ("c", f"u:{SECRET}@", 2)
    with serve_responses(service) as url:
        for name, userinfo, exit_code in cases:
            keyring_entry = "" if userinfo else json.dumps({"CondaToken": SECRET})
            monkeypatch.setenv("TEST_KEYRING_ENTRY", keyring_entry)
            target = f"quetz+{url}/team".replace("//", f"//{userinfo}")
            run_publish(target, create_package(tmp_path, name), exit_code=exit_code)
    assert len(service.files) == 2


@pytest.mark.parametrize("service", ["prefix"], indirect=True)
def test_prefix_namespace_is_part_of_channel(service, package_path):
    service.read_path = "acme/team"
    service.routes = (("/api/v1/upload/acme/team", "POST", "upload"),)
    publish_to(service, package_path, target_path="acme/team")
    assert service.files


@pytest.mark.parametrize("service", ["anaconda"], indirect=True)
def test_existing_anaconda_package_is_not_modified(service, package_path):
    service.get_resource = lambda request: (200, {"public": False})
    publish_to(service, package_path)
    assert service.files
    assert not any(re.match(r"(POST|PATCH) \S+/package/", request) for request in service.requests)


@pytest.mark.parametrize("service", ["cloudsmith"], indirect=True)
def test_large_cloudsmith_package_is_uploaded_in_parts(service, package_path, monkeypatch):
    monkeypatch.setattr(protocols, "CLOUDSMITH_PART_SIZE", package_path.stat().st_size // 3 + 1)
    service.parts_url = "http://upload.other.invalid/parts"
    assert "another domain" in publish_to(service, package_path, exit_code=4)
    assert not service.parts
    service.parts_url = "http://upload.service.invalid/parts"
    publish_to(service, package_path)
    assert len(service.parts) == 3
    assert service.files == {package_path.name: package_path.read_bytes()}


@pytest.mark.parametrize("service", ["anaconda", "cloudsmith"], indirect=True)
def test_response_without_upload_url_is_rejected(service, package_path):
    service.forced_status = 200
    assert "has no JSON field" in publish_to(service, package_path, exit_code=4)
