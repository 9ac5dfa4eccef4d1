"""A stub source with each property that stopped an older or a newer release from configuring."""

from helpers.commands import run_toolkit
from helpers.stub_sources import create_buildable_stub_source


def test_build_accepts_old_cmake_minimum_missing_include_and_second_project(tmp_path):
    source = create_buildable_stub_source(tmp_path / "source")
    cmake_lists = source / "CMakeLists.txt"
    text = cmake_lists.read_text().replace("VERSION 3.13", "VERSION 2.8.12")
    text = text.replace('"3.7.2"', '"3.0.1"')
    text = text.replace("project(oneDNN C CXX)", "project(oneDNN VERSION 3.0.1 LANGUAGES C CXX)")
    cmake_lists.write_text(text + "add_subdirectory(kleidiai)\n")
    (source / "kleidiai").mkdir()
    (source / "kleidiai/CMakeLists.txt").write_text(
        "project(KleidiAI CXX)\nadd_library(old OBJECT old.cpp)\n"
    )
    (source / "kleidiai/old.cpp").write_text("std::uint8_t byte;\n")
    result = run_toolkit("build", "--source", source, "--no-fast-build", cwd=tmp_path, exit_code=3)
    # It was configured, compiled and packaged. Only the post-build tests reject the stub.
    assert "FAILED layout" in result.stderr
