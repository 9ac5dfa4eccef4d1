import pytest

from toolkit.core.errors import InputError
from toolkit.core.location import Location, expand_variables, strip_credentials


@pytest.mark.parametrize("base", ["h:1/c/t/tok", "h:1/t/tok/c", "me:p/?#@ss@h:1/c", "tok@h:1/c"])
def test_displayed_url_contains_no_secret(base):
    url, expected = f"https://{base}/x.tar.gz?sig=s#f", "https://h:1/c/x.tar.gz"
    location = Location(url)
    assert strip_credentials(url) == str(location) == expected
    assert repr(location) == f"Location({expected!r})"
    assert location.has_credentials
    assert location.get_raw_value() == url


@pytest.mark.parametrize("text", ["me:S3CRET@h/c", "http:/me:S3CRET@h/c", "h.test/t/S3CRET/c"])
def test_url_with_mistyped_scheme_is_rejected_and_not_displayed(text):
    with pytest.raises(InputError, match="missing or mistyped scheme") as error_info:
        Location(text).to_path()
    assert "S3CRET" not in f"{error_info.value} {Location(text)} {Location(text)!r}"


@pytest.mark.parametrize("text", ["/srv/t/name/c", "./a@b", "file:///t/name/c", "https://h:1/c"])
def test_location_without_credentials_is_displayed_unchanged(text):
    assert str(Location(text)) == text
    assert not Location(text).has_credentials


@pytest.mark.parametrize(
    ("text", "scheme", "is_url", "is_local", "is_http"),
    [
        ("channel", "file", False, True, False),
        ("file:///channel", "file", True, True, False),
        ("HTTPS://host/c", "https", True, False, True),
        ("s3://bucket/c", "s3", True, False, False),
        ("quetz+https://host/c", "quetz+https", True, False, False),
    ],
)
def test_location_is_classified_by_scheme(text, scheme, is_url, is_local, is_http):
    location = Location(text)
    assert (location.scheme, location.is_url) == (scheme, is_url)
    assert (location.is_local, location.is_http) == (is_local, is_http)


def test_split_service_preserves_credentials():
    location = Location("https://key@host/a+b")
    assert Location("quetz+https://key@host/a+b").split_service() == ("quetz", location)
    assert location.split_service() == (None, location)


def test_to_path_resolves_paths_and_file_urls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Location((tmp_path / "a b").as_uri()).to_path() == tmp_path / "a b"
    assert Location("a b").to_path() == tmp_path / "a b"
    assert Location("a@b").to_path(strict=False) == tmp_path / "a@b"
    with pytest.raises(InputError):
        Location("a@b").to_path()
    with pytest.raises(InputError):
        Location("s3://bucket/c").to_path(strict=False)


def test_expand_variables_distinguishes_variables_from_literal_dollar_signs(monkeypatch):
    monkeypatch.setenv("KEY", "a/b@c")
    assert expand_variables("https://me:$KEY@host/$KEY") == "https://me:a%2Fb%40c@host/a/b@c"
    for text in "https://me:pa$$word@host/x", "https://me:$ecret@host/x", "./$KEY":
        assert expand_variables(text) == text
    with pytest.raises(InputError, match="UNSET"):
        expand_variables("s3://bucket/${UNSET}")
