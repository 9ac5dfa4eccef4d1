"""`toolkit wheel` on stub packages, with the real patchelf and libgomp."""

import json
import zipfile

import pytest
from helpers.built_packages import find_package
from helpers.commands import run_toolkit
from helpers.wheels import (
    assert_wheels_are_reproducible,
    create_stub_packages,
    repack_package,
    run_wheel,
)
from packaging.version import Version

from toolkit.model.variant import QUICK_BUILD_KEY


@pytest.fixture
def subdir(tmp_path):
    """A channel's subdir with the two packages of gomp_noblas."""
    return create_stub_packages(tmp_path / "channel" / "linux-64")


def edit_package(subdir, name, edit):
    return repack_package(find_package(subdir.parent, name, "gomp_noblas"), subdir, edit)


def test_wheels_are_reproducible(subdir, tmp_path):
    assert_wheels_are_reproducible(subdir, tmp_path)


def test_quick_packages_with_custom_name_give_prerelease_wheels(subdir, tmp_path):
    def mark_as_quick(root):
        (root / "info/about.json").write_text(json.dumps({"extra": {QUICK_BUILD_KEY: True}}))

    edit_package(subdir, "onednn", mark_as_quick)
    library_package = edit_package(subdir, "libonednn", mark_as_quick)
    (tmp_path / "toolkit.toml").write_text('wheel-name = "Acme_DNN"\r\n')
    result = run_wheel(library_package, output=tmp_path / "output", cwd=tmp_path).json
    version = Version(result["version"])
    assert (result["quick"], version.is_prerelease, version.local) == (True, True, "quick")
    assert result["extras"] == {
        "gomp": [f"acme-dnn-gomp-noblas=={version}"],
        "devel": [f"acme-dnn-devel=={version}"],
    }
    with zipfile.ZipFile(result["wheels"][-1]) as metapackage:
        assert "onednn_kit/__init__.py" in metapackage.namelist()
        assert b"Summary: Unoptimized" in metapackage.read(f"acme_dnn-{version}.dist-info/METADATA")


def test_set_that_fails_verification_is_not_written(subdir, tmp_path):
    edit_package(
        subdir, "onednn", lambda root: (root / "include/onednn/oneapi/dnnl/dnnl.h").unlink()
    )
    (output_directory := tmp_path / "output").mkdir()
    (output_directory / "existing").touch()
    result = run_toolkit("wheel", subdir, "-o", output_directory, "--no-consumers", exit_code=1)
    assert "headers-broken" in result.stdout
    assert "No wheel was written" in result.stdout
    assert [path.name for path in output_directory.iterdir()] == ["existing"]


@pytest.mark.parametrize(
    ("edit", "expected_message"),
    [
        (lambda root: (root / "lib/libdnnl.so.3").write_text("text"), "is not a valid ELF file"),
        (lambda root: (root / "share/doc/dnnl/LICENSE").unlink(), "LICENSE is missing"),
    ],
    ids=["library", "license"],
)
def test_invalid_package_is_rejected(subdir, edit, expected_message, tmp_path):
    edit_package(subdir, "libonednn", edit)
    assert expected_message in run_wheel(subdir, output=tmp_path / "output", exit_code=2).stderr
    assert list((tmp_path / "output").iterdir()) == []


def test_variants_with_different_headers_are_rejected(subdir, tmp_path):
    edit_package(subdir, "onednn", lambda root: (root / "include/dnnl.h").write_text(""))
    other_subdir = create_stub_packages(tmp_path / "other/linux-64", "iomp5_noblas")
    result = run_wheel(subdir, other_subdir, output=tmp_path / "output", exit_code=2)
    assert "differ in include/dnnl.h" in result.stderr
