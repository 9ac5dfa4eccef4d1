"""The patches that write_metadata.py records in a package's build spec."""

import sys

import pytest
from helpers.commands import run_command

from toolkit import api

SCRIPT = "import json, write_metadata; print(json.dumps(write_metadata.list_applied_patches()))"
EDIT = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"
RENAME = "diff --git a/x b/y\nsimilarity index 100%\nrename from x\nrename to y\n"


@pytest.mark.parametrize("text", [EDIT, RENAME], ids=["applied by builder", "applied by script"])
def test_recorded_patches_match_build_spec(tmp_path, text):
    (tmp_path / "fix.patch").write_text(text)
    result = api.generate(patch=tmp_path / "fix.patch", format="rattler", output=tmp_path / "out")
    recorded = run_command(sys.executable, "-B", "-c", SCRIPT, cwd=result.recipes[-1]).json
    assert recorded == [patch.to_json() for patch in result.specs[0].patches]
