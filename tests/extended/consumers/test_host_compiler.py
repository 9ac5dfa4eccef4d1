"""Each runtime's packages, used with the system's compiler."""

import json

import pytest
from helpers.built_packages import create_environment, replace_file
from helpers.commands import run_command
from helpers.host_compiler import assert_package_computes_convolution, requires_host_compiler

from toolkit.conda import tools
from toolkit.consumers.post_build import InstallLayout, create_compiler_env, run_consumers
from toolkit.model.build_spec import BuildSpec

pytestmark = requires_host_compiler


@pytest.mark.parametrize("runtime", ["intel", "llvm"])
def test_prebuilt_package_computes_convolution(prebuilt_channel, tmp_path, runtime):
    assert_package_computes_convolution(prebuilt_channel, runtime, tmp_path)


@pytest.mark.parametrize("runtime", ["gnu", "intel", "llvm"])
def test_source_package_computes_convolution(source_channel, tmp_path, runtime):
    assert_package_computes_convolution(source_channel, runtime, tmp_path)


def test_post_build_tests_reject_library_that_host_cannot_link(context, prebuilt_channel, tmp_path):
    """It is conda-forge's unchanged library, plus a dependency that no linker can resolve."""
    prefix = create_environment(tmp_path / "files", prebuilt_channel, "onednn=*=gomp_*")
    spec = BuildSpec(**json.loads((prefix / "share/onednn/records/onednn/spec.json").read_text()))
    original_prefix = tools.ensure_environment(context, f"onednn =={spec.version} omp_*")
    library_path = (prefix / "lib/libdnnl.so").resolve()
    replace_file(library_path, (original_prefix / "lib/libdnnl.so").read_bytes())
    (tmp_path / "extra.c").write_text("void missing(void); void unused(void) { missing(); }")
    flags = "-shared", "-fPIC", "-Wl,-z,lazy", "-o", prefix / "lib/libextra.so"
    run_command(create_compiler_env(context)["CC"], tmp_path / "extra.c", *flags)
    patchelf = tools.ensure_environment(context, "patchelf >=0.18") / "bin/patchelf"
    run_command(patchelf, "--add-needed", "libextra.so", library_path)

    layout = InstallLayout.from_prefix(prefix)
    results = run_consumers(context, layout, spec, None, temp_directory=tmp_path)

    failures = {result.name: result.failure for result in results if result.failure}
    assert "compile" not in failures
    assert "__cxa_call_terminate@CXXABI_1.3.15" in failures["cxx-runtime"]
    assert "undefined reference" in failures["host-compiler"]
