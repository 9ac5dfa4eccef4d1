"""The wheels in new virtual environments, installed by pip and by uv."""

import shutil

import pytest
from helpers.commands import DATA_DIRECTORY, run_command, run_toolkit
from helpers.wheels import assert_gemm_binds_to_blas, assert_variant_works, run_probe

from toolkit.consumers.post_build import create_compiler_env

CALL_EXTENSIONS = """
from demo import _dnnl, _onednn, _mkldnn
for module in _dnnl, _onednn, _mkldnn:
    assert module.square(1, 2, 3, 4) == [7, 10, 15, 22]
"""


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize(
    ("extras", "expected_variant"),
    [
        ("gomp", "gomp_noblas"),
        ("iomp5", "iomp5_noblas"),
        ("mklml", "gomp_mklml"),
        ("cblas", "gomp_cblas"),
        ("iomp5,mklml", "iomp5_mklml"),
    ],
)
def test_extras_install_working_variant(create_venv, installer, extras, expected_variant):
    venv = create_venv(installer).install(f"onednn-kit[{extras}]")
    assert_gemm_binds_to_blas(venv, expected_variant)
    assert (venv.path / "lib/libiomp5.so").exists() == ("iomp5" in extras)


def test_all_extras_coexist_and_uninstall_independently(create_venv):
    venv = create_venv("uv").install("onednn-kit[gomp,iomp5,mklml,cblas,devel]")
    venv.run_installer("check")
    assert_variant_works(run_probe(venv.python_command), "gomp_mklml")
    for removed_component, expected_variant in (
        ("gomp-mklml", "gomp_cblas"),
        ("gomp-cblas", "gomp_noblas"),
        ("gomp-noblas", "iomp5_mklml"),
    ):
        venv.uninstall(f"onednn-kit-{removed_component}")
        assert_variant_works(run_probe(venv.python_command), expected_variant)


def test_extension_builds_without_hints_and_runs_on_any_variant(context, create_venv, tmp_path):
    source = shutil.copytree(DATA_DIRECTORY / "wheel_extension", tmp_path / "source")
    build_venv = create_venv("pip", "build-env")
    args = "wheel", "-q", "--no-deps", *build_venv.index_flags, "-w", tmp_path, source
    run_command(*build_venv.pip_command, *args, env=create_compiler_env(context))
    venv = create_venv("uv").install(*tmp_path.glob("demo-*.whl"))
    assert_variant_works(run_probe(venv.python_command, CALL_EXTENSIONS), "gomp_noblas")
    venv.install("onednn-kit[iomp5,mklml]")
    report = run_probe(venv.python_command, CALL_EXTENSIONS, {"ONEDNN_KIT_VARIANT": "iomp5"})
    assert_variant_works(report, "iomp5_mklml")


def test_doctor_treats_installed_variants_as_alternatives(create_venv):
    venv = create_venv("uv").install("onednn-kit[gomp,iomp5,mklml]")
    findings = run_toolkit("doctor", venv.path, "--json").json["findings"]
    assert {finding["severity"] for finding in findings} <= {"note"}
