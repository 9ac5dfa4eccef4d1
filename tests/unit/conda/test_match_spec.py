"""`parse_match_spec` on invalid text, and on text that contains credentials."""

import pytest

from toolkit.conda.match_spec import parse_match_spec
from toolkit.core.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "",
        ">=1",
        "a>=",
        "a==",
        "a[",
        "a[version=]",
        "a >=1,",
        "a[version='(1']",
        "a 1 ^($",
        "a 1..2",
        "a[biuld=x]",
        "a[x]",
    ],
)
def test_invalid_spec_is_rejected(text):
    with pytest.raises(InputError, match="is not a conda spec"):
        parse_match_spec(text)


@pytest.mark.parametrize("origin", ["https://ada:secret@host", "https://host/t/secret"])
def test_credentials_in_spec_are_dropped(origin):
    assert str(parse_match_spec(f"{origin}/site::tool")) == "https://host/site::tool"
    assert "secret" not in str(parse_match_spec(f"{origin}/site/noarch/tool-1-0.conda"))
    with pytest.raises(InputError) as raised:
        parse_match_spec(f"{origin}/site")
    assert "secret" not in str(raised.value)


def test_url_truncated_at_password_is_not_parsed_as_name():
    with pytest.raises(InputError, match="a SPEC with a URL"):
        parse_match_spec("https://ada:secret#1@host/site::tool")
