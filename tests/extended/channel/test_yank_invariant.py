"""Long random sequences of commands, compared with a model of yanks."""

import pytest
from helpers.yank_model import YankSimulation

pytestmark = pytest.mark.usefixtures("shared_cache")


@pytest.mark.parametrize("seed", range(1, 9))
def test_random_commands_match_yank_model(tmp_path, directory_target, conda_index, seed):
    YankSimulation(seed, tmp_path, directory_target, conda_index).run(80)


@pytest.mark.parametrize("seed", [9, 10])
def test_random_commands_on_s3_match_yank_model(tmp_path, s3_target, conda_index, seed):
    YankSimulation(seed, tmp_path, s3_target, conda_index).run(60)
