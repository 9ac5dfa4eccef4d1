"""Random operations by conda, micromamba and `install` give what conda alone gives."""

import pytest
from helpers.install_differential import (
    INTEGRATION_SEEDS,
    check_random_operations,
    create_differential_channels,
)


@pytest.fixture(scope="module")
def channels(tmp_path_factory):
    return create_differential_channels(tmp_path_factory.mktemp("channels"))


@pytest.mark.parametrize("seed", INTEGRATION_SEEDS)
def test_mixed_installers_match_conda(seed, tmp_path, channels, conda, micromamba):
    check_random_operations(seed, tmp_path, channels, conda, micromamba)
