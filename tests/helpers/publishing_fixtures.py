"""Channels and files for the tests of publish, promotion and yank. `publishing` has their names."""

import json

import pytest

from helpers.publishing import STAGED_PATCH, STAGED_SIGNATURES, edit_repodata, publish_paths
from helpers.sample_channels import create_package, create_wheel
from helpers.stub_artifacts import create_conda_package
from toolkit import api


@pytest.fixture(scope="session")
def release_files(tmp_path_factory):
    """A directory with two builds of two variants, and their wheels. Tests must not modify it."""
    directory = tmp_path_factory.mktemp("release")
    for number, wheel_version in enumerate(["3.7.2", "3.7.2.post1"]):
        requirements = []
        for runtime in "gomp", "libomp":
            build, depends = f"{runtime}_noblas_h0_{number}", []
            for name in "libonednn", "onednn", "onednn-cpu-omp":
                create_package(
                    directory, name, "3.7.2", build, build_number=number, depends=depends
                )
                depends = [f"{name} ==3.7.2 {build}"]
            project = f"kit-{runtime}-noblas"
            create_wheel(directory, project, wheel_version)
            requirements.append(f'Requires-Dist: {project}=={wheel_version}; extra == "{runtime}"')
        create_wheel(directory, "kit-devel", wheel_version)
        create_wheel(directory, "kit", wheel_version, fields=requirements)
    return directory


@pytest.fixture
def base_channel(tmp_path):
    """A channel with two versions of `base`, which have run exports."""
    for version in "1.0", "2.0":
        info_files = {"info/run_exports.json": json.dumps({"weak": [f"base >={version}"]})}
        create_conda_package(tmp_path / "built", {}, "base", version, "0", info=info_files)
    publish_paths(tmp_path / "site", tmp_path / "built")
    return tmp_path / "site"


@pytest.fixture
def staging(tmp_path):
    """A channel with the package and wheel `a`, whose version 2.0 is yanked, and the noarch `b`."""
    for version in "1.0", "2.0":
        create_package(tmp_path / "built", "a", version)
        create_wheel(tmp_path / "built", "a", version)
    create_package(tmp_path / "built", "b", subdir="noarch")
    api.publish("built", to="staging")
    api.channel_yank("staging", "a=2.0")
    return tmp_path / "staging"


@pytest.fixture
def signed_staging(tmp_path):
    """Like `staging` without `b`, but with signature files and a patched index entry."""
    channel = tmp_path / "staging"
    for version in "1.0", "2.0":
        create_package(tmp_path / "built", "a", version, constrains=["b <1"])
        create_wheel(tmp_path / "built", "a", version)
    publish_paths(channel, tmp_path / "built")
    api.channel_yank(channel, "a=2.0")
    with edit_repodata(channel) as repodata:
        (entry,) = repodata["packages.conda"].values()
        entry |= STAGED_PATCH
        del entry["constrains"]
    for key in *STAGED_SIGNATURES, "linux-64/a-2.0-0.conda.sig":
        (channel / key).write_text(key)
    return channel
