"""Stubs of the oneDNN source tree, which build in seconds."""

import shutil

from helpers import stub_artifacts

_BUILDABLE_PROJECT = """
project(oneDNN C CXX)
include(CMakePackageConfigHelpers)
add_library(dnnl SHARED dnnl.c)
set_target_properties(dnnl PROPERTIES VERSION 3.7 SOVERSION 3)
target_link_libraries(dnnl PRIVATE gomp)
install(TARGETS dnnl EXPORT dnnl-targets DESTINATION lib)
install(EXPORT dnnl-targets NAMESPACE DNNL:: DESTINATION lib/cmake/dnnl)
set(version_file ${PROJECT_BINARY_DIR}/dnnl-config-version.cmake)
write_basic_package_version_file(${version_file} VERSION 3.7.2 COMPATIBILITY SameMajorVersion)
install(FILES ${version_file} DESTINATION lib/cmake/dnnl)
install(DIRECTORY include DESTINATION .)
install(FILES LICENSE THIRD-PARTY-PROGRAMS DESTINATION share/doc/dnnl)
"""


def create_stub_source(directory, version="3.7.2", body=""):
    """Create a tree that the toolkit identifies as oneDNN `version`. `body` is CMake code."""
    directory.mkdir(parents=True)
    (directory / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\n"
        f'set(PROJECT_NAME "oneDNN")\nset(PROJECT_VERSION "{version}")\n{body}\n'
    )
    return directory


def create_stub_archive(directory, archive_format="gztar", **options):
    source = create_stub_source(directory / "tree" / "oneDNN-x", **options)
    return shutil.make_archive(directory / "source", archive_format, source.parent)


def create_buildable_stub_source(directory):
    """Its packages pass `verify --no-consumers`, but not the post-build tests."""
    files = {
        "dnnl.c": stub_artifacts.generate_onednn_source() + stub_artifacts.USES_OPENMP,
        "LICENSE": "none",
        "THIRD-PARTY-PROGRAMS": "none",
        **stub_artifacts.generate_headers(),
    }
    for name in "dnnl.hpp", "dnnl_config.h", "dnnl_debug.h", "dnnl_types.h", "dnnl_version.h":
        files[f"include/{name}"] = ""
    return stub_artifacts.write_files(create_stub_source(directory, body=_BUILDABLE_PROJECT), files)
