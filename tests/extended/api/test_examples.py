"""The examples of docs/api.md."""

import sys

from helpers.api_typing import assert_mypy_rejects_only_invalid_calls
from helpers.commands import PROJECT_ROOT, run_command
from helpers.guide_runner import extract_code_blocks


def test_examples_run(source_channel, onednn_source, tmp_path):
    """`source_channel` fills the compile cache."""
    examples = extract_code_blocks((PROJECT_ROOT / "docs/api.md").read_text(), "python")
    (tmp_path / "toolkit.toml").write_text(f'source = "{onednn_source}"')
    (tmp_path / "examples.py").write_text("".join(examples))
    output = run_command(sys.executable, "examples.py", cwd=tmp_path).stdout
    assert "gomp_noblas 3.7.2" in output
    assert "Did you mean" in output


def test_mypy_checks_api_arguments_and_results(tmp_path):
    assert_mypy_rejects_only_invalid_calls(tmp_path)
