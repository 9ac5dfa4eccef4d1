from helpers.wheel_fixtures import create_venv, dependency_directory, wheel_directory  # noqa: F401
