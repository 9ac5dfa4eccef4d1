import pytest
from helpers.distribution import (
    NEWEST_PYTHON,
    OLDEST_PYTHON,
    assert_base_install_works,
    build_distributions,
)


@pytest.fixture(scope="module")
def distributions(tmp_path_factory):
    return build_distributions(tmp_path_factory.mktemp("dist"))


@pytest.mark.parametrize(
    ("distribution_format", "python_version"),
    [
        ("wheel", OLDEST_PYTHON),
        ("sdist", OLDEST_PYTHON),
        ("sdist", NEWEST_PYTHON),
        ("git", OLDEST_PYTHON),
        ("git", NEWEST_PYTHON),
    ],
)
def test_distribution_works(context, distributions, tmp_path, distribution_format, python_version):
    assert_base_install_works(context, distributions[distribution_format], python_version, tmp_path)
