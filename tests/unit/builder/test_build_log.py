import pytest

from toolkit.builder.build_log import create_build_error
from toolkit.core.errors import InputError, NetworkError, ToolError


@pytest.mark.parametrize(
    ("line", "expected_class"),
    [
        ("x.o: fatal error: No space left on device", InputError),
        ("Error: failed to fetch libgcc", NetworkError),
        ("a.cpp:1: error: expected ';'", ToolError),
    ],
)
def test_build_error_class_depends_on_cause(tmp_path, line, expected_class):
    (tmp_path / "log").write_text("noise\n" * 50 + f"{line}\n" + "noise\n" * 50)
    error = create_build_error("gomp_noblas", "it failed", tmp_path / "log")
    assert type(error) is expected_class
    assert line in str(error)
    assert "noise" not in str(error)
