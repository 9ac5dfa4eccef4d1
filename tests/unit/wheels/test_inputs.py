"""Which packages `toolkit wheel` selects, and which inputs it rejects."""

import json

import pytest
from helpers.commands import run_toolkit
from helpers.stub_artifacts import create_conda_package
from helpers.wheels import create_stub_packages, run_wheel

from toolkit import api
from toolkit.conda import environments
from toolkit.core.errors import InputError
from toolkit.model.variant import QUICK_BUILD_KEY
from toolkit.wheels.inputs import compute_wheel_version, select_packages


def create_empty_packages(
    directory, variant, version="3.7.2", build_number=0, quick=False, names=("onednn", "libonednn")
):
    """Create packages that have only metadata."""
    build_string = f"{variant}_h{int(quick)}_{build_number}"
    info = {"info/about.json": json.dumps({"extra": {QUICK_BUILD_KEY: quick}})}
    for name in names:
        depends = [f"libonednn {version} {build_string}"] if name == "onednn" else ["mklml"]
        index = {"build_number": build_number, "depends": depends}
        create_conda_package(directory, {}, name, version, build_string, info=info, **index)


def test_newest_optimized_build_of_each_variant_is_selected(context, tmp_path, caplog):
    create_empty_packages(tmp_path, "gomp_noblas", "3.9")
    create_empty_packages(tmp_path, "gomp_noblas", "3.10", 2)
    create_empty_packages(tmp_path, "gomp_noblas", "3.10", 10)
    create_empty_packages(tmp_path, "iomp5_noblas", "3.10")
    create_empty_packages(tmp_path, "gomp_cblas", "3.11", quick=True)
    create_empty_packages(tmp_path, "libomp_mkl", "3.12")
    (builds,) = select_packages(context, [tmp_path])
    build_strings = [build.library.package.build for build in builds]
    assert build_strings == ["gomp_noblas_h0_10", "iomp5_noblas_h0_0"]
    assert compute_wheel_version(builds) == "3.10.post10"
    assert "libomp_mkl" in caplog.messages[0]
    assert "gomp_cblas 3.11 (--quick), gomp_noblas 3.9" in caplog.messages[1]


def test_yanked_build_is_not_selected(context, tmp_path):
    package_path = next(create_stub_packages(tmp_path / "linux-64").glob("onednn-*"))
    environments.index_channel(tmp_path)
    assert select_packages(context, [tmp_path])
    api.channel_yank(tmp_path, "onednn")
    for path in tmp_path, package_path:
        with pytest.raises(InputError, match="found no"):
            select_packages(context, [path])


@pytest.mark.parametrize(
    ("variant", "names", "expected_message"),
    [
        ("libomp_noblas", ["onednn"], "found no gomp or iomp5 package"),
        ("gomp_noblas", ["onednn"], "requires libonednn 3.7.2"),
        ("gomp_noblas", ["libonednn"], "requires its onednn package"),
        ("gomp_mklml", ["onednn", "libonednn"], "requires mklml, which is not in its directory"),
    ],
)
def test_missing_package_is_reported(variant, names, expected_message, tmp_path):
    create_empty_packages(tmp_path, variant, names=names)
    assert expected_message in run_wheel(tmp_path, output=tmp_path / "output", exit_code=2).stderr
    assert not (tmp_path / "output").exists()


@pytest.mark.parametrize(
    ("args", "expected_message"),
    [
        (["missing"], "does not exist"),
        (["a.conda"], "is corrupt"),
        (["a.whl"], "is a wheel, expected a conda package"),
        (["valid", "--wheel-name", "../x"], "is not a valid distribution name"),
        (["valid", "-o", "a.whl"], "is a file, expected a directory"),
    ],
)
def test_invalid_argument_is_rejected(args, expected_message, tmp_path):
    create_empty_packages(tmp_path / "valid", "gomp_noblas")
    for name in "a.conda", "a.whl":
        (tmp_path / name).write_text("not an archive")
    assert expected_message in run_toolkit("wheel", *args, cwd=tmp_path, exit_code=2).stderr
