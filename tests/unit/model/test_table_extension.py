"""One table entry is enough to add a runtime or a BLAS."""

import json

import pytest
from helpers.extended_tables import ExtendedToolkit, build_acme_runtime, create_acomp_blis_packages
from helpers.stub_artifacts import build_runtime, write_files


@pytest.fixture(scope="module")
def toolkit(tmp_path_factory):
    return ExtendedToolkit(tmp_path_factory.mktemp("extended"))


def test_new_entries_get_pins(toolkit):
    pins = toolkit.pins_by_variant
    assert {"acomp_noblas", "acomp_cblas", "acomp_blis", "gomp_blis"} <= pins.keys()
    assert pins["acomp_blis"] == {
        "depends": ["_openmp_mutex * *_acme", "acme-openmp"],
        "constrains": ["llvm-openmp <0a0", "intel-openmp <0a0"],
    }
    assert "acme-openmp <0a0" in pins["gomp_noblas"]["constrains"]


def test_new_entries_get_recipes(toolkit, tmp_path):
    toolkit.run("gen-recipe", "--omp=acme", "--blas=blis", "-o", tmp_path)
    for recipe_path in "conda/onednn-acomp-blis/meta.yaml", "rattler/onednn-acomp-blis/recipe.yaml":
        recipe_text = (tmp_path / recipe_path).read_text()
        for match_spec in "blis", "acme-openmp", "_openmp_mutex * *_acme":
            assert f"- {match_spec}\n" in recipe_text
    metadata = json.loads((tmp_path / "conda/onednn-acomp-blis/tests/facts.json").read_text())
    assert metadata["acomp_blis"]["link"] == "-lblis -lacomp"
    assert metadata["openmp_banners"]["acme"] == "Acme"


def test_new_entries_are_checked_by_verify_and_doctor(toolkit, tmp_path):
    def verify_packages(name, pins, runtime, exit_code):
        directory = create_acomp_blis_packages(tmp_path / name, pins, runtime)
        result = toolkit.run("verify", directory, "--no-consumers", "--json", exit_code=exit_code)
        return {finding["code"] for finding in result.json["findings"]}

    pins, acme_runtime = toolkit.pins_by_variant["acomp_blis"], build_acme_runtime()
    assert verify_packages("valid", pins, acme_runtime, exit_code=0) == set()
    assert verify_packages("unpinned", {}, acme_runtime, exit_code=1) == {"openmp-unpinned"}
    assert "variant-mismatch" in verify_packages("llvm", pins, build_runtime("llvm"), exit_code=1)
    directory = write_files(tmp_path / "renamed", {"libx.so": acme_runtime})
    assert toolkit.run("doctor", directory, "--json").json["openmp"][0]["family"] == "acme"
