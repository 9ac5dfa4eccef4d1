"""An interrupted install loses no data: every change, with many more failure points."""

import pytest
from helpers.install_interruptions import (
    CHANGE_ARGS,
    INTEGRATION_FULL_DISK_CHANGE,
    InstallScenario,
    check_full_disk_recovery,
    check_signal_recovery,
    create_scenario_channels,
)


@pytest.fixture(scope="module")
def channel_options(tmp_path_factory):
    return create_scenario_channels(tmp_path_factory.mktemp("channels"))


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
@pytest.mark.parametrize("change", CHANGE_ARGS)
def test_signal_loses_no_data(channel_options, prefix, change, signal_name):
    check_signal_recovery(InstallScenario(channel_options, change, prefix), signal_name, count=40)


@pytest.mark.parametrize("change", sorted(CHANGE_ARGS.keys() - {INTEGRATION_FULL_DISK_CHANGE}))
def test_full_disk_changes_nothing(channel_options, small_disk, change):
    scenario = InstallScenario(channel_options, change, small_disk.path / "env")
    check_full_disk_recovery(scenario, small_disk)
