"""Packages that are made from conda-forge's library."""

import json
import shlex

import pytest
from helpers.built_packages import extract_package, find_package, read_info_json
from helpers.commands import run_command, run_toolkit

from toolkit.conda.environments import list_public_records

SONAMES = {
    "gomp_noblas": "libgomp.so.1",
    "iomp5_noblas": "libiomp5.so",
    "libomp_noblas": "libomp.so",
}


@pytest.mark.parametrize("variant", SONAMES)
def test_prebuilt_package_records_origin_and_runtime(context, prebuilt_channel, tmp_path, variant):
    package_path = find_package(prebuilt_channel, "libonednn", variant)
    spec = run_toolkit("doctor", package_path, "--json").json["spec"]
    records = list_public_records(context, ["onednn"], "linux-64")
    (origin,) = (record for record in records if record.file_name == spec["prebuilt_from"])
    assert (spec["prebuilt"], spec["source_sha256"]) == (True, origin.sha256.hex())
    assert spec["version"] == str(max(record.version for record in records))
    directory = extract_package(package_path, tmp_path)
    assert "no ukernel API" in read_info_json(directory, "about")["description"]
    dependencies = read_info_json(directory, "index")["depends"]
    assert any(dependency.startswith("libstdcxx") for dependency in dependencies)
    dynamic_section = run_command("readelf", "-d", directory / "lib/libdnnl.so.3").stdout
    assert [name for name in SONAMES.values() if name in dynamic_section] == [SONAMES[variant]]
    (sbom_path,) = directory.rglob("sbom.cdx.json")
    (component,) = json.loads(sbom_path.read_text())["components"]
    assert spec["prebuilt_from"] in component["description"]


@pytest.mark.parametrize(
    ("flags", "suggested_flags"),
    [
        ("--blas=cblas", "--omp=gnu --blas=cblas"),
        ("--glibc=2.17", "--omp=gnu --glibc=2.17"),
        ("--omp=llvm --onednn=3.7.2", "--omp=llvm --onednn=3.7.2"),
        ("--threading=seq", "--threading=seq"),
        ("--cmake-arg=-DONEDNN_VERBOSE=OFF", "--omp=gnu --cmake-arg=-DONEDNN_VERBOSE=OFF"),
    ],
)
def test_prebuilt_rejects_source_only_flags_and_suggests_command(tmp_path, flags, suggested_flags):
    result = run_toolkit("build", "--prebuilt", *flags.split(), cwd=tmp_path, exit_code=2)
    assert result.stderr.rstrip().endswith(f"toolkit build {suggested_flags}")
    run_toolkit("gen-recipe", *shlex.split(suggested_flags), cwd=tmp_path)


def test_wheel_rejects_prebuilt_package(prebuilt_channel, tmp_path):
    result = run_toolkit("wheel", prebuilt_channel, cwd=tmp_path, exit_code=2)
    assert "toolkit build --onednn" in result.stderr
