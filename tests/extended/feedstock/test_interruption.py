"""The stages, signals and writes that the integration tier does not cover."""

import itertools

import pytest
from helpers import feedstock_scenarios as scenarios

pytestmark = pytest.mark.usefixtures("smithy_stub")
SIGNAL_CASES = [
    case
    for case in itertools.product(scenarios.COMMIT_STAGES, ["TERM", "KILL"])
    if case != ("committed", "TERM")
]


@pytest.mark.parametrize(("stage", "signal_name"), SIGNAL_CASES)
def test_rerun_completes_interrupted_bump(stage, signal_name, tmp_path):
    scenarios.assert_rerun_completes_interrupted_commit(tmp_path / "feedstock", stage, signal_name)


@pytest.mark.parametrize(
    ("args", "change_numbers"),
    [
        (["bump", "--onednn=3.13.4", "--commit"], [1, 2, 4]),
        (["init", "--format=rattler", "--platform=linux-64"], [2, 4, 5, 6, 7, 8]),
    ],
    ids=["bump", "init"],
)
def test_rerun_completes_killed_command(args, change_numbers, tmp_path):
    scenarios.assert_rerun_completes_killed_command(tmp_path, args, change_numbers)
