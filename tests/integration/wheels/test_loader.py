"""`onednn_kit` on wheels of a stub library. tests/source/wheels covers real oneDNN."""

import json
import tarfile
from pathlib import Path

import pytest
from helpers.released_versions import get_archive_path
from helpers.wheels import (
    SitePackages,
    assert_variant_works,
    create_stub_packages,
    extract_wheels,
    format_load_call,
    run_wheel,
)

from toolkit.consumers.post_build import create_compiler_env
from toolkit.wheels import libgomp


@pytest.fixture(scope="module")
def extracted_wheels(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheels")
    for variant in "gomp_noblas", "iomp5_noblas":
        create_stub_packages(directory / "linux-64", variant)
    result = run_wheel(directory / "linux-64", output=directory / "output").json
    return extract_wheels(map(Path, result["wheels"]), directory / "extracted")


@pytest.fixture
def site(extracted_wheels, tmp_path):
    return SitePackages(extracted_wheels, tmp_path / "site packages")


def test_load_returns_working_library_on_one_runtime(site):
    assert_variant_works(site.install("gomp,iomp5").run_probe(), "gomp_noblas")


def test_import_loads_nothing_and_error_names_extras(site):
    error = site.install().run_probe()["error"]
    assert '--no-index --find-links WHEEL_DIRECTORY "onednn-kit[gomp]==3.' in error
    assert "gomp, iomp5" in error
    site.install("gomp,devel")
    report = site.run_probe("onednn_kit.get_lib_dir(); raise onednn_kit.LoadError('stop')")
    assert (report["error"], report["runtimes"], report["onednn"]) == ("stop", [], [])


def test_conflicting_runtime_prevents_loading(context, site):
    report = site.install("iomp5").run_probe(format_load_call(libgomp.ensure_library(context)))
    assert all(text in report["error"] for text in ("GNU's", "Intel's", "onednn-kit[gomp]"))
    assert report["onednn"] == []


@pytest.mark.parametrize(
    ("variable_value", "expected_variant"), [("", "gomp_noblas"), (" Intel\r\n", "iomp5_noblas")]
)
def test_python_and_cmake_select_same_variant(
    context, site, variable_value, expected_variant, tmp_path
):
    env = {"ONEDNN_KIT_VARIANT": variable_value}
    site.install("gomp,iomp5,devel")
    assert site.run_module("--variant", **env).stdout.strip() == expected_variant
    result = site.configure_cmake_project(tmp_path, "dnnl_DIR", create_compiler_env(context) | env)
    assert f"-- {site.path}/onednn_kit_{expected_variant}/lib/libdnnl.so.3\n" in result.stdout


def test_module_reports_errors_without_traceback(site):
    site.install("gomp")
    for flags, exit_code in (["--cflags"], 1), ([], 2):
        result = site.run_module(*flags, check=False)
        assert (result.exit_code, result.stdout) == (exit_code, "")
        assert "Traceback" not in result.stderr
    metadata = json.loads((site.path / "onednn_kit/kit.json").read_text())
    assert site.run_module("--variant").stdout.strip() == next(iter(metadata["variants"]))


def test_released_loader_reads_new_wheels(site):
    """Wheels of d1b41c2 can be installed together with new ones, so kit.json must not change."""
    site.install("gomp,devel")
    with tarfile.open(get_archive_path("d1b41c2")) as archive:
        for member in archive:
            if member.isfile() and member.name.startswith("toolkit/wheels/onednn_kit/"):
                name = member.name.removeprefix("toolkit/wheels/")
                site.write_file(name, archive.extractfile(member).read())
    report = site.run_probe("onednn_kit.get_include(); assert onednn_kit._choice")
    assert_variant_works(report, "gomp_noblas")
