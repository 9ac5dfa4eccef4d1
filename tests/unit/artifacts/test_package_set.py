"""Finding the archives in a channel, and the siblings of a package."""

from helpers.stub_artifacts import create_conda_package, create_wheel

from toolkit.artifacts import PackageSet
from toolkit.artifacts.package_set import find_newest


def get_file_names(archives):
    return [archive.path.name for archive in archives]


def test_default_scan_covers_only_the_channel_layout(tmp_path):
    uppercase_path = tmp_path / "linux-64/DEMO-1.0-h0_0.CONDA"
    create_conda_package(tmp_path / "linux-64", {}).rename(uppercase_path)
    indexed_wheel = create_wheel(tmp_path / "simple/demo", {})
    nested_wheel = create_wheel(tmp_path / "a/b/c", {}, "deep")
    create_conda_package(tmp_path / "broken", {})
    archives = PackageSet([str(tmp_path), uppercase_path]).archives
    assert get_file_names(archives) == [uppercase_path.name, indexed_wheel.name]
    assert nested_wheel.name in get_file_names(PackageSet([tmp_path], recursive=True).archives)


def test_dependencies_come_from_the_same_channel_and_platform(tmp_path):
    directory = tmp_path / "linux-64"
    root_path = create_conda_package(directory, {}, "root", depends=["lib >=1.9"])
    for version in "1.8", "1.9", "1.10":
        create_conda_package(directory, {}, "lib", version, depends=["data 1.0 h0_0"])
    create_conda_package(directory, {}, "lib", "2", subdir="osx-64")
    create_conda_package(tmp_path / "noarch", {}, "data", subdir="noarch")
    packages = PackageSet([root_path])
    root = packages.open(root_path)
    dependencies = sorted(str(archive.package) for archive in packages.find_dependencies(root))
    assert dependencies == ["data 1.0", "lib 1.10", "lib 1.9"]
    assert find_newest(packages.find_matches(root, "lib")).package.version == "1.10"


def test_wheel_siblings_are_found_in_a_simple_index(tmp_path):
    metapackage_path = create_wheel(tmp_path / "simple/kit", {}, "kit")
    devel_path = create_wheel(tmp_path / "simple/kit-devel", {}, "Kit_Devel")
    packages = PackageSet([metapackage_path])
    siblings = packages.find_siblings(packages.open(metapackage_path), "kit-devel")
    assert get_file_names(siblings) == [devel_path.name]
