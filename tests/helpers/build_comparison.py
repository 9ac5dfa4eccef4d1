"""Compare built packages with an earlier recipe revision, or with another builder's."""

import re

from helpers.built_packages import extract_package, find_package, read_info_json
from helpers.commands import run_toolkit
from helpers.wheels import repack_package
from toolkit.artifacts import CondaPackage
from toolkit.artifacts.build_metadata import read_build_spec
from toolkit.builder.comparison import compare_builds
from toolkit.core.filesystem import compute_sha256
from toolkit.model.variant import RECIPE_REVISION


def compute_package_hashes(channel):
    return {path.name: compute_sha256(path) for path in channel.glob("linux-64/*.conda")}


def compare_with_original(original_path, new_paths):
    original = CondaPackage(original_path)
    spec = read_build_spec(original)
    return compare_builds(original, spec, [spec], new_paths)


def compare_with_revision_1(channel, directory, changed_glob):
    """Compare the gomp packages with copies that claim revision 1, and differ at `changed_glob`."""
    new_paths = [find_package(channel, name, "gomp_noblas") for name in ("onednn", "libonednn")]

    def edit_package(root):
        hash_input = root / "info/hash_input.json"
        hash_input.write_text(hash_input.read_text().replace(f'r{RECIPE_REVISION}"', '"'))
        for path in root.glob(changed_glob):
            path.write_bytes(b"other")

    old_paths = [
        repack_package(
            path, directory, edit_package, name=path.name.replace("_noblas_h", "_noblas_h0")
        )
        for path in new_paths
    ]
    return compare_with_original(old_paths[0], new_paths)


def assert_conda_build_matches(rattler_channel, source, temp_directory, flag, variant):
    """Build `variant` with conda-build, and compare it with the packages of rattler-build."""
    conda_channel = temp_directory / "out"
    run_toolkit("build", flag, "--builder=conda-build", "--source", source, "-o", conda_channel)
    for name in "libonednn", "onednn", "onednn-cpu-omp":
        actual, expected = (
            _describe_package(find_package(channel, name, variant), temp_directory)
            for channel in (conda_channel, rattler_channel)
        )
        assert actual == expected
        assert actual["licenses"] == ["LICENSE", "THIRD-PARTY-PROGRAMS"]


def _describe_package(package_path, temp_directory):
    directory = extract_package(package_path, temp_directory)
    index = read_info_json(directory, "index")
    return {
        "files": sorted(entry["_path"] for entry in read_info_json(directory, "paths")["paths"]),
        "depends": _normalize_match_specs(index["depends"]),
        "constrains": _normalize_match_specs(index.get("constrains", [])),
        "run_exports": read_info_json(directory, "run_exports"),
        "licenses": sorted(path.name for path in (directory / "info/licenses").iterdir()),
    }


def _normalize_match_specs(specs):
    """Remove what depends on the builder: hashes, `==`, and a name that has another spec too."""
    constrained_names = {spec.split()[0] for spec in specs if " " in spec}
    return sorted({re.sub(r"_h[0-9a-f]{7}_|==", "", spec) for spec in specs} - constrained_names)
