"""Patches, CMake options, SBOMs and --like, on real oneDNN."""

import json
import re
import shutil
import zipfile

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from helpers.build_comparison import compute_package_hashes
from helpers.built_packages import LIBRARY_PATH, extract_package, find_package
from helpers.commands import run_command, run_toolkit, spawn_toolkit
from helpers.patched_build import LINKER_ARG
from helpers.wheels import repack_package

from toolkit.core.cache import get_cache_directory
from toolkit.core.filesystem import compute_sha256


def parse_valid_sbom(text):
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    assert not re.search(r'file:|"/|' + re.escape(str(get_cache_directory())), text)
    return json.loads(text)


def index_components(sbom):
    return {component["name"]: component for component in sbom["components"]}


def test_patch_and_option_affect_package_and_spec(
    patched_channel, onednn_source, readme_patch, tmp_path
):
    directory = extract_package(find_package(patched_channel, "libonednn", "gomp_noblas"), tmp_path)
    assert "Acme's Deep Neural" in (directory / "share/doc/dnnl/README").read_text()
    assert "NODELETE" in run_command("readelf", "-d", directory / LIBRARY_PATH).stdout
    spec = run_toolkit("verify", patched_channel, "--no-consumers", "--json").json["spec"]
    assert spec["patches"] == [{"name": "fix.patch", "sha256": compute_sha256(readme_patch)}]
    assert spec["cmake_args"] == [LINKER_ARG]
    assert (spec["source_sha256"], spec["build_number"]) == (compute_sha256(onednn_source), 123456)


def test_patched_wheels_have_spec_and_distinct_names(patched_channel, source_channel, tmp_path):
    unpatched_path = find_package(source_channel, "onednn", "gomp_noblas")
    flags = "--no-consumers", "-o", tmp_path, "--json"
    result = run_toolkit("wheel", patched_channel, unpatched_path, *flags)
    assert "skipped gomp_noblas 3.7.2 (source" in result.stderr
    assert result.json["version"] == "3.7.2.post123456"
    for wheel_path in result.json["wheels"]:
        assert re.search(r"post123456-\d{10}h[0-9a-f]{7}-py3-", wheel_path)
        spec = run_toolkit("doctor", wheel_path, "--json").json["spec"]
        assert spec["patches"][0]["name"] == "fix.patch"


def test_every_package_and_wheel_has_valid_sbom(source_channel, onednn_source, tmp_path):
    components = {}
    cache_path = bytes(get_cache_directory())
    for package_path in source_channel.glob("linux-64/*.conda"):
        if re.search("_gnu|_llvm", package_path.name):
            continue  # a copy of conda-forge's mutex
        directory = extract_package(package_path, tmp_path)
        (sbom_path,) = directory.rglob("*.cdx.json")
        sbom = parse_valid_sbom(sbom_path.read_text())
        components[package_path.name.rpartition("_h")[0]] = index_components(sbom)
        files = (path for path in directory.rglob("*") if path.is_file())
        assert not [path for path in files if cache_path in path.read_bytes()]
        shutil.rmtree(directory)
    run_toolkit("wheel", source_channel, "--no-consumers", "-o", tmp_path / "wheels")
    for wheel_path in (tmp_path / "wheels").iterdir():
        with zipfile.ZipFile(wheel_path) as wheel:
            (sbom_name,) = (name for name in wheel.namelist() if ".dist-info/sboms/" in name)
            sbom = parse_valid_sbom(wheel.read(sbom_name).decode())
        components[wheel_path.name.partition("-")[0]] = index_components(sbom)
        assert "gcc_impl_linux-64" in json.dumps(sbom["metadata"]["tools"])
    library = components["libonednn-3.7.2-gomp_noblas"]
    assert library.keys() == {"oneDNN", "xbyak", "ittnotify", "libstdc++"}
    assert library["oneDNN"]["hashes"][0]["content"] == compute_sha256(onednn_source)
    assert {*library, "libgomp", "mkl-static"} <= components["onednn_kit_gomp_mklml"].keys()
    assert "libgomp" not in components["onednn_kit_iomp5_noblas"]


def test_like_repeats_build_byte_for_byte(patched_channel, onednn_source, tmp_path):
    """The patch comes from the package, and these keys of toolkit.toml are ignored."""
    (tmp_path / "toolkit.toml").write_text('omp = "llvm"\nglibc = "2.28"\npatch = "absent.patch"\n')
    original = find_package(patched_channel, "onednn", "gomp_noblas")
    assert "Name it with --source" in run_toolkit("build", "--like", original, exit_code=2).stderr
    flags = "--like", original, "--source", onednn_source, "--json"
    result = spawn_toolkit("build", *flags, cwd=tmp_path, env={"TZ": "Asia/Tokyo"}).json["like"]
    assert (result["same"], result["same_bytes"], len(result["compared"])) == (True, True, 3)
    assert compute_package_hashes(tmp_path / "output") == compute_package_hashes(patched_channel)


@pytest.mark.parametrize(
    ("edit_text", "expected_message"),
    [
        (lambda text: text[:50], "not a JSON object"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "newer toolkit"),
        (lambda text: text.replace("3.7.2", "3.8"), "version 3.8"),
    ],
)
def test_verify_rejects_corrupt_or_false_spec(
    source_channel, tmp_path, edit_text, expected_message
):
    def edit_spec(root):
        (path,) = root.glob("share/*/records/*/spec.json")
        path.write_text(edit_text(path.read_text()))

    original = find_package(source_channel, "libonednn", "gomp_noblas")
    edited = repack_package(original, tmp_path, edit_spec)
    assert expected_message in run_toolkit("verify", edited, "--no-consumers", exit_code=1).stdout
