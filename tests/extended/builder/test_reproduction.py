"""Builds with a patch to oneDNN's code, and the less common uses of --like."""

import json
from pathlib import Path

import pytest
from helpers.build_comparison import compute_package_hashes
from helpers.built_packages import extract_package, find_package, read_library
from helpers.commands import run_toolkit, spawn_toolkit
from helpers.onednn_sources import write_patch
from helpers.wheels import repack_package

PATCHED_TEXT = b"info,acme oneDNN v"
CODE_CHANGE = "src/common/verbose.cpp", "info,oneDNN v", PATCHED_TEXT.decode()


@pytest.fixture(scope="module")
def patched_code_flags(onednn_source, tmp_path_factory):
    """Builds with these flags share their objects and their benchdnn result."""
    patch = write_patch(tmp_path_factory.mktemp("patch"), onednn_source, *CODE_CHANGE)
    return "--source", onednn_source, "--patch", patch, "--cmake-arg=-DONEDNN_ENABLE_ITT_TASKS=OFF"


def repeat_in_new_cache(original, source, directory, *flags):
    """Run --like with an empty cache, in another time zone. Return its comparison."""
    directory.mkdir()
    env = {"TOOLKIT_CACHE_DIR": directory.with_name("other-cache"), "TZ": "Asia/Tokyo"}
    args = "build", "--like", original, "--source", source, *flags, "--json"
    return spawn_toolkit(*args, cwd=directory, env=env).json["like"]


def assert_library_has_patch_and_option(channel, temp_directory):
    library = read_library(channel, "gomp_noblas", temp_directory)
    assert PATCHED_TEXT in library
    assert b"dnnl::primitive::execute" not in library


def test_patched_code_is_compiled_and_tested_with_benchdnn(
    source_channel, patched_code_flags, tmp_path
):
    result = run_toolkit("build", *patched_code_flags, "-o", tmp_path / "out", "--json").json
    (recipe_result,) = result["built"]
    assert_library_has_patch_and_option(tmp_path / "out", tmp_path)
    assert PATCHED_TEXT not in read_library(source_channel, "gomp_noblas", tmp_path)
    assert "benchdnn cases passed" in Path(recipe_result["log"]).read_text()


def test_like_installs_recorded_toolchain_and_reports_difference(
    source_channel, onednn_source, tmp_path
):
    original = find_package(source_channel, "libonednn", "gomp_noblas")

    def build_with_ninja(version, build_string, exit_code):
        def edit_sbom(root):
            (path,) = root.rglob("sbom.cdx.json")
            sbom = json.loads(path.read_text())
            tools = sbom["metadata"]["tools"]["components"]
            (ninja,) = (tool for tool in tools if tool["name"] == "ninja")
            ninja["version"], ninja["properties"][1]["value"] = version, build_string
            path.write_text(json.dumps(sbom))

        edited = repack_package(original, tmp_path / "edited", edit_sbom)
        flags = "--like", edited, "--source", onednn_source
        return run_toolkit("build", *flags, cwd=tmp_path, exit_code=exit_code)

    output = build_with_ninja("1.12.1", "h297d8ca_0", exit_code=1).stdout
    assert "Differs from" in output
    assert "sbom.cdx.json" in output
    assert "libdnnl" not in output
    directory = extract_package(tmp_path / "output/linux-64" / original.name, tmp_path)
    (sbom_path,) = directory.rglob("*.cdx.json")
    assert "pkg:conda/ninja@1.12.1?build=h297d8ca_0" in sbom_path.read_text()
    assert "no longer lists ninja 0.0.1" in build_with_ninja("0.0.1", "x_0", exit_code=2).stderr


def test_like_changes_only_settings_given_as_flags(patched_channel, onednn_source, tmp_path):
    original = find_package(patched_channel, "libonednn", "gomp_noblas")
    flags = "--like", original, "--source", onednn_source, "--omp=llvm", "--json"
    result = run_toolkit("build", *flags, cwd=tmp_path).json
    assert not result["like"]["same"]
    assert result["like"]["differences"] == ["variant was changed"]
    recorded_spec = run_toolkit("doctor", original, "--json").json["spec"]
    assert result["specs"] == [recorded_spec | {"variant": "libomp_noblas"}]


def test_like_repeats_prebuilt_package_byte_for_byte(prebuilt_channel, tmp_path):
    original = find_package(prebuilt_channel, "onednn", "gomp_noblas")
    result = run_toolkit("build", "--like", original, "--json", cwd=tmp_path).json
    assert result["like"]["same_bytes"]


def test_rebuild_preserves_published_files(source_channel, onednn_source, tmp_path):
    site, package_path = tmp_path / "site", find_package(source_channel, "onednn", "gomp_noblas")
    run_toolkit("publish", package_path, "--no-consumers", "--to", site)
    published_hashes = compute_package_hashes(site)
    run_toolkit("build", "--source", onednn_source, "-o", site)
    assert published_hashes.items() < compute_package_hashes(site).items()


def test_like_repeats_cached_build_without_compile_cache(source_channel, onednn_source, tmp_path):
    """The channel's iomp5_mklml reuses the objects of gomp_noblas and gomp_mklml."""
    original = find_package(source_channel, "libonednn", "iomp5_mklml")
    directory = tmp_path / "other directory"
    comparison = repeat_in_new_cache(original, onednn_source, directory, "--compile-cache=none")
    assert comparison["same"]
    assert any(name.startswith("mklml-") for name in comparison["compared"])
    # A dependency package has its own timestamp, so only its contents are repeated.
    hashes = compute_package_hashes(directory / "output")
    variant_hashes = {name: hashes[name] for name in hashes if "-iomp5_mklml_" in name}
    assert len(variant_hashes) == 3
    assert variant_hashes.items() <= compute_package_hashes(source_channel).items()


def test_like_repeats_patched_conda_build_with_empty_cache(
    patched_code_flags, onednn_source, tmp_path
):
    run_toolkit("build", *patched_code_flags, "--builder=conda-build", "-o", tmp_path / "first")
    assert_library_has_patch_and_option(tmp_path / "first", tmp_path)
    original = find_package(tmp_path / "first", "libonednn", "gomp_noblas")
    assert repeat_in_new_cache(original, onednn_source, tmp_path / "other directory")["same"]


def test_trimmed_library_is_tested_on_enabled_primitives(onednn_source, tmp_path):
    flag = "--cmake-arg=-DONEDNN_ENABLE_PRIMITIVE=SOFTMAX;REORDER"
    run_toolkit("build", "--source", onednn_source, flag, "--quick", "-o", tmp_path)
    assert "primitives" in run_toolkit("verify", tmp_path, "--json").stdout
