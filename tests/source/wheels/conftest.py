import pytest
from helpers.wheel_fixtures import create_venv, dependency_directory, wheel_directory  # noqa: F401
from helpers.wheels import SitePackages, extract_wheels


@pytest.fixture(scope="session")
def extracted_wheels(wheel_directory, dependency_directory, tmp_path_factory):  # noqa: F811
    wheel_paths = [
        *wheel_directory.glob("*.whl"),
        *dependency_directory.glob("scipy_*"),
        *dependency_directory.glob("intel_openmp*"),
    ]
    return extract_wheels(wheel_paths, tmp_path_factory.mktemp("extracted"))


@pytest.fixture
def site(extracted_wheels, tmp_path):
    return SitePackages(extracted_wheels, tmp_path / "site packages")
