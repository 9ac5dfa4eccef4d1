import pytest
from helpers.network_setup import write_file

from toolkit.core.errors import InputError
from toolkit.network.credentials import find_stored_credential


@pytest.mark.parametrize(
    "text",
    [
        "default login other password other\nmachine localhost login a password b",
        "machine localhost login a password b\ndefault login other password other",
        "machine localhost login a password b # the old password was c",
        'machine other.invalid password "unclosed\nmachine localhost login a password b',
        "machine localhost user a password b",
        "machine localhost login a password\n# comment\nb",
    ],
)
def test_unrelated_text_does_not_change_credentials(context, tmp_path, text):
    write_file(tmp_path / "home/.netrc", text)
    credential = find_stored_credential(context, "http://localhost/channel")
    assert credential.authorization_header == "Basic YTpi"


def test_netrc_that_cannot_be_opened_is_ignored(context, tmp_path):
    (tmp_path / "home/.netrc").mkdir()
    assert find_stored_credential(context, "http://localhost/channel") is None


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffmachine a.test login me password #p\n",
        "machine b.test login x password y\n\n# next\nmachine A.test\r\nlogin me\r\npassword #p",
        'macdef init\ncd x\n\nmachine a.test login me password "#p" # mine\ndefault login z\n',
    ],
)
def test_netrc_accepts_bom_crlf_and_comments_but_not_utf16(context, tmp_path, monkeypatch, text):
    write_file(tmp_path / "netrc", text)
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    credential = find_stored_credential(context, "https://a.test/c")
    assert (credential.username, credential.secret) == ("me", "#p")
    (tmp_path / "netrc").write_bytes(text.encode("utf-16"))
    with pytest.raises(InputError, match="not UTF-8"):
        find_stored_credential(context, "https://a.test/c")
