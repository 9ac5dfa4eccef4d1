import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolkit.core.errors import InputError
from toolkit.model.release import get_upstream_release, load_known_releases, parse_version


@settings(derandomize=True, database=None, max_examples=200, deadline=None)
@given(st.text("v0123456789. latestV", max_size=9))
def test_parse_version_rejects_or_normalizes(raw_value):
    with contextlib.suppress(InputError):
        version = parse_version(raw_value)
        assert version.startswith(("2.", "3."))
        assert parse_version(version) == version


@pytest.mark.parametrize(
    ("raw_value", "version"),
    [(None, "3.7.2"), (" V3.7.2 ", "3.7.2"), ("3.10.0", "3.10"), ("LATEST", "3.13.4")],
)
def test_known_release_has_its_hash(raw_value, version):
    release = get_upstream_release(raw_value)
    assert (release.version, release.sha256) == (version, load_known_releases()[version])
    assert (release.untested_warning is None) == (version == "3.7.2")


@pytest.mark.parametrize(
    ("raw_value", "expected_message"),
    [("1.7", "Use 2.6.3"), ("2.4.4", "conflict"), ("3.7.9", "3.7.3"), ("three", "not a oneDNN")],
)
def test_unsupported_release_is_rejected_with_reason(raw_value, expected_message):
    with pytest.raises(InputError, match=expected_message):
        get_upstream_release(raw_value)


def test_unknown_release_is_accepted_with_hash():
    assert get_upstream_release("3.99", "AB" * 32).sha256 == "ab" * 32
