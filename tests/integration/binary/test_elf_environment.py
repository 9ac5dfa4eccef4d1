"""The ELF parser on a real conda environment, with pyelftools as the oracle."""

import os
from pathlib import Path

from helpers.elf_oracle import compare_elf_parsers

from toolkit.conda.tools import ensure_environment


def test_elf_parser_matches_pyelftools_on_a_real_environment(context):
    """Set TOOLKIT_TEST_ENVIRONMENT to test another environment."""
    prefix = os.environ.get("TOOLKIT_TEST_ENVIRONMENT")
    prefix = prefix or ensure_environment(context, "python 3.11.*", "numpy")
    assert compare_elf_parsers(Path(prefix)) > 100
