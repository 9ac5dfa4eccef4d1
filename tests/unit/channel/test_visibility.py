"""A public target requires --public, and never gets Intel's OpenMP runtime."""

import pytest
from helpers.http_servers import SECRET, serve_fake_s3, serve_responses
from helpers.publishing import run_publish
from helpers.sample_channels import create_package

from toolkit.channel.storage import reachability
from toolkit.channel.upload.services import SERVICES


@pytest.fixture
def internet_hosts(monkeypatch):
    """Treat the loopback servers as if they were on the internet."""
    monkeypatch.setattr(reachability, "is_on_internet", lambda url: True)


def publish_without_upload(service_name, *args, requires_key=True, exit_code):
    """Publish to a mock of an empty channel, assert that it is only read, and return stderr."""
    methods = set()

    def handle_request(request):
        methods.add(request.command)
        has_key = SECRET in request.path + str(request.headers)
        return (200, {}, b"{}") if has_key or not requires_key else (401, {}, b"")

    with pytest.MonkeyPatch.context() as monkeypatch, serve_responses(handle_request) as url:
        monkeypatch.setenv(SERVICES[service_name].api_key_variable, SECRET)
        target = f"{service_name}+{url}/team/repo"
        result = run_publish(target, *args, "--channel", f"{url}/read", exit_code=exit_code)
    assert methods == {"GET"}
    return result.stderr


def test_anaconda_requires_public_and_rejects_intel_runtime(tmp_path):
    package_path = create_package(tmp_path, "a")
    intel_path = create_package(tmp_path, "intel-openmp")
    assert "Pass --public" in publish_without_upload("anaconda", package_path, exit_code=2)
    (tmp_path / "toolkit.toml").write_text("public = true")
    publish_without_upload("anaconda", package_path, "--dry-run", exit_code=0)
    dependent_path = create_package(tmp_path, "user", depends=["intel-openmp"])
    args = package_path, dependent_path, "--public"
    assert intel_path.name in publish_without_upload("anaconda", *args, exit_code=2)


@pytest.mark.parametrize("service_name", sorted(SERVICES.keys() - {"anaconda"}))
def test_anonymously_readable_channel_requires_public(internet_hosts, tmp_path, service_name):
    path = create_package(tmp_path, "a")
    stderr = publish_without_upload(service_name, path, requires_key=False, exit_code=2)
    assert "anyone can read" in stderr
    publish_without_upload(service_name, path, "--dry-run", exit_code=0)


@pytest.mark.parametrize(("anonymous_status", "exit_code"), [(404, 2), (401, 0)])
def test_empty_channel_is_private_only_if_it_rejects_anonymous_requests(
    internet_hosts, monkeypatch, tmp_path, anonymous_status, exit_code
):
    def handle_request(request):
        return (404 if request.headers["Authorization"] else anonymous_status), {}, b""

    monkeypatch.setenv(SERVICES["artifactory"].api_key_variable, SECRET)
    path = create_package(tmp_path, "a")
    with serve_responses(handle_request) as url:
        result = run_publish(f"artifactory+{url}/repo", path, "--dry-run", exit_code=exit_code)
    assert ("may be public" in result.stderr) == bool(exit_code)


def test_server_on_private_network_is_not_public(tmp_path):
    path = create_package(tmp_path, "intel-openmp")
    publish_without_upload("artifactory", path, "--dry-run", requires_key=False, exit_code=0)


@pytest.mark.parametrize("is_public", [True, False])
def test_new_bucket_is_probed_anonymously(internet_hosts, monkeypatch, tmp_path, is_public):
    path = create_package(tmp_path, "a")
    with serve_fake_s3(monkeypatch, is_public=is_public) as objects:
        run_publish("s3://b/c", path, exit_code=2 if is_public else 0)
        assert ("/b/c/linux-64/a-1.0-0.conda" in objects) != is_public
        run_publish("s3://b/c", path, "--public")
        assert "/b/c/linux-64/a-1.0-0.conda" in objects
