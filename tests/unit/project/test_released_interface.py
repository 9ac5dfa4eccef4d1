"""The flags and Python names of the released commit still exist."""

import pytest
from helpers.interface_snapshot import COMMANDS, list_flags, list_python_names, load_snapshot


@pytest.mark.parametrize("command", COMMANDS)
def test_released_flags_are_accepted(command):
    assert set(load_snapshot()["flags"][command]) - set(list_flags(command)) == set()


def test_released_python_names_and_parameters_exist():
    assert set(load_snapshot()["python"]) - set(list_python_names()) == set()
