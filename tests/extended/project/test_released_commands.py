"""The JSON keys and exit codes of the released commands that need a builder or conda-smithy."""

from helpers.interface_snapshot import SNAPSHOT_COMMIT, assert_scenarios_match_snapshot
from helpers.released_versions import create_stored_data, extract_release


def test_released_json_keys_and_exit_codes_are_preserved(tmp_path):
    release_env = extract_release(SNAPSHOT_COMMIT, tmp_path / "release")
    assert_scenarios_match_snapshot("extended", create_stored_data(tmp_path / "data", release_env))
