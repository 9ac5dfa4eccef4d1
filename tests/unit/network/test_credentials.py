import json
from urllib.parse import quote

import pytest
from helpers.commands import run_toolkit
from helpers.http_servers import SECRET, serve_unresponsive
from helpers.network_setup import assert_no_secret, write_file
from helpers.sample_channels import create_package
from hypothesis import given, settings
from hypothesis import strategies as st

from toolkit.core.errors import InputError
from toolkit.core.location import Location
from toolkit.network.credentials import find_stored_credential, split_credential


@pytest.mark.parametrize(
    "url_template",
    [
        "http://{host}{secret}/x@{host}/c",
        "http://{host}#{secret}@{host}/c",
        "http://user:{secret} x[@{host}/c",
        "user:{secret}@{host}/c",
        "http:/user:{secret}@{host}/c",
        "127.0.0.1/t/{secret}/c",
        "http://{host}/t/{secret}%0Ax/c",
    ],
)
def test_malformed_url_is_rejected_and_not_echoed(installer, tmp_path, url_template):
    package_path = create_package(tmp_path / "c", "a")
    with serve_unresponsive() as server_url:
        url = url_template.format(host=server_url.removeprefix("http://"), secret=SECRET)
        results = [
            installer(url, exit_code=2),
            run_toolkit("publish", package_path, "--to", url, exit_code=2),
        ]
    assert_no_secret(results, tmp_path)


@pytest.mark.parametrize(
    ("variable", "text", "expected_message"),
    [
        ("RATTLER_AUTH_FILE", f'{{"127.0.0.1": {{"BearerToken": "{SECRET}"', "not valid JSON"),
        ("RATTLER_AUTH_FILE", f'{{"127.0.0.1": "{SECRET}"}}', "must be"),
        ("RATTLER_AUTH_FILE", f'["{SECRET}"]', "JSON object"),
        ("RATTLER_AUTH_FILE", "[" * 100_000, "not valid JSON"),
        ("RATTLER_AUTH_FILE", f'{{"127.0.0.1": {{"BearerToken": "{SECRET}\\nx"}}}}', "whitespace"),
        ("NETRC", f'machine 127.0.0.1 login a password "b {SECRET}', "near line 1"),
    ],
    ids=range(6),
)
def test_corrupt_credentials_file_is_not_quoted(
    context, tmp_path, monkeypatch, variable, text, expected_message
):
    write_file(tmp_path / "credentials", text)
    monkeypatch.setenv(variable, str(tmp_path / "credentials"))
    with pytest.raises(InputError, match=expected_message) as error_info:
        find_stored_credential(context, "http://127.0.0.1/c")
    assert SECRET not in str(error_info.value)


def test_stored_credential_matches_only_its_host(context, tmp_path):
    entries = json.dumps({"*.Corp.test": {"BearerToken": " abc\n"}})
    write_file(tmp_path / "home/.rattler/credentials.json", f"\ufeff{entries}")
    write_file(tmp_path / "home/.netrc", "default login a password b\n")
    credential = find_stored_credential(context, "https://conda.corp.test/c")
    assert credential.authorization_header == "Bearer abc"
    assert find_stored_credential(context, "https://notcorp.test/c") is None


@settings(derandomize=True, max_examples=100, database=None, deadline=None)
@given(st.text(st.characters(codec="utf-8")), st.text(st.characters(codec="utf-8")))
def test_split_credential_decodes_any_percent_encoded_userinfo(username, password):
    location = Location(f"https://{quote(username, '')}:{quote(password, '')}@host.test:8/c")
    url, credential = split_credential(location)
    assert url == "https://host.test:8/c"
    assert (credential.username, credential.secret) == (username, password)
