"""pytest silently skips some directory and file names, so their tests would never run."""

import re
from fnmatch import fnmatch

from helpers.commands import PROJECT_ROOT

TIERS = "unit", "integration", "source", "extended"


def find_uncollected_tests(config, tests_directory):
    """Return the files with tests that no tier would collect under pytest's `config`."""
    uncollected = set()
    for path in tests_directory.rglob("*.py"):
        if not (path.name.startswith("test_") or re.search(r"^def test_", path.read_text(), re.M)):
            continue
        *directories, name = path.relative_to(tests_directory).parts
        is_in_tier = bool(directories) and directories[0] in TIERS
        has_test_name = any(fnmatch(name, glob) for glob in config.getini("python_files"))
        excluded_globs = config.getini("norecursedirs")
        is_excluded = any(fnmatch(part, glob) for part in directories for glob in excluded_globs)
        if not (is_in_tier and has_test_name) or is_excluded:
            uncollected.add("/".join([*directories, name]))
    return uncollected


def test_every_test_file_is_collected_by_a_tier(pytestconfig):
    assert find_uncollected_tests(pytestconfig, PROJECT_ROOT / "tests") == set()


def test_skipped_directory_and_misnamed_file_are_detected(pytestconfig, tmp_path):
    uncollected = {"unit/build/test_hidden.py", "unit/misnamed.py", "test_without_tier.py"}
    (tmp_path / "unit/build").mkdir(parents=True)
    for name in *uncollected, "unit/test_collected.py":
        (tmp_path / name).write_text("def test_nothing():\n    pass\n")
    assert find_uncollected_tests(pytestconfig, tmp_path) == uncollected


def test_no_test_imports_a_test_or_conftest():
    pattern = re.compile(rf"^\s*(from|import) (tests|conftest|{'|'.join(TIERS)})\b", re.M)
    paths = (PROJECT_ROOT / "tests").rglob("*.py")
    assert [path for path in paths if pattern.search(path.read_text())] == []
