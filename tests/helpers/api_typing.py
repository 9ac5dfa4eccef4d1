"""Run mypy on code that calls `toolkit.api`."""

import re
import sys

from helpers.commands import PROJECT_ROOT, run_command
from helpers.guide_runner import extract_code_blocks

VALID_CALLS = """
from pathlib import Path
from toolkit import api
api.build(omp=["gnu", "intel"], patch=Path("a.patch"), source=Path("src"), build_number=1)
api.doctor([Path("env")], imports="torch", strict=True)
"""
INVALID_CALLS = """\
from toolkit import api
api.build(omp=3)
api.doctor(glibc="2.17")
"""


def assert_mypy_rejects_only_invalid_calls(directory, extra_config=""):
    """Check the calls above and the examples of docs/api.md. `extra_config` extends mypy.ini."""
    examples = extract_code_blocks((PROJECT_ROOT / "docs/api.md").read_text(), "python")
    (directory / "valid.py").write_text("".join(examples) + VALID_CALLS)
    (directory / "invalid.py").write_text(INVALID_CALLS)
    (directory / "mypy.ini").write_text(
        "[mypy]\nstrict = True\nfollow_imports = silent\ncache_dir = /dev/null\n"
        f"mypy_path = {PROJECT_ROOT}\n{extra_config}"
    )
    command = sys.executable, "-m", "mypy", "valid.py", "invalid.py"
    output = run_command(*command, cwd=directory, check=False).stdout
    errors = re.findall(r"(?m)^(\S+): error: .*\[([\w-]+)\]$", output)
    assert errors == [("invalid.py:2", "arg-type"), ("invalid.py:3", "call-arg")], output
