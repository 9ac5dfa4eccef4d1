from helpers.api_typing import assert_mypy_rejects_only_invalid_calls

# The result types become Any, so that mypy does not analyze the rest of the toolkit.
SIGNATURES_ONLY_CONFIG = """
[mypy-toolkit.*]
follow_imports = skip
[mypy-toolkit,toolkit.api.*,toolkit.core.errors]
follow_imports = silent
"""


def test_mypy_checks_api_arguments(tmp_path):
    assert_mypy_rejects_only_invalid_calls(tmp_path, SIGNATURES_ONLY_CONFIG)
