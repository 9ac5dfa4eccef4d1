"""Killed and interleaved commands on MinIO."""

import pytest
from helpers.channel_interruptions import (
    DEPENDENT_TYPES,
    assert_interleavings_preserve_yank_invariant,
    assert_killed_publish_can_resume,
    assert_killed_yank_can_resume,
)


def test_killed_publish_can_resume(s3_target, tmp_path):
    assert_killed_publish_can_resume(s3_target, tmp_path)


def test_killed_yank_can_resume(s3_target, release_files, tmp_path):
    assert_killed_yank_can_resume(s3_target, release_files, tmp_path)


@pytest.mark.parametrize("is_yank_paused", [False, True])
@pytest.mark.parametrize("dependent_type", DEPENDENT_TYPES)
def test_no_interleaving_makes_dependent_available(
    s3_target, tmp_path, monkeypatch, dependent_type, is_yank_paused
):
    assert_interleavings_preserve_yank_invariant(
        s3_target, tmp_path, monkeypatch, dependent_type, is_yank_paused
    )
