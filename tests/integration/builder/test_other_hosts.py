"""Builds on hosts other than x86-64 Linux, as far as they can be simulated on it."""

import os
import platform
import sys

import pytest
from helpers.stub_sources import create_stub_source
from rattler import MatchSpec

from toolkit import api
from toolkit.builder import build_log, builders, host
from toolkit.conda import tools
from toolkit.conda.errors import UnsatisfiableError
from toolkit.conda.gateway import RepodataGateway
from toolkit.conda.public_channel import CONDA_FORGE
from toolkit.core.errors import ToolError
from toolkit.model.variant import find_variant, list_variants


@pytest.mark.parametrize(
    ("system", "architecture", "variant", "script"),
    [
        ("linux", "aarch64", "gomp_noblas", "build.sh"),
        ("darwin", "arm64", "libomp_noblas", "build.sh"),
        ("win32", "AMD64", "libomp_noblas", "build.bat"),
    ],
)
def test_build_runs_builder_natively_and_warns_of_untested_host(
    context, tmp_path, monkeypatch, caplog, system, architecture, variant, script
):
    def check_invocation(context, task, command, env, log_path, is_emulated):
        recipe = command[command.index("--recipe") + 1]
        assert (task.name, (recipe / script).exists()) == (variant, True)
        assert "--target-platform" not in str(command)
        assert host.EMULATOR_VARIABLE not in env and not is_emulated
        raise ToolError("the builder was called")

    executable = tools.ensure_executable(context, "rattler-build")
    monkeypatch.setattr(builders.Builder, "find_executable", lambda *_: executable)
    monkeypatch.setattr(build_log, "run_with_log", check_invocation)
    monkeypatch.setattr("toolkit.model.platforms.sys", type(sys)("sys"))
    monkeypatch.setattr("toolkit.model.platforms.sys.platform", system, raising=False)
    monkeypatch.setattr(platform, "machine", lambda: architecture)
    monkeypatch.delattr(os, "sched_getaffinity")
    source = create_stub_source(tmp_path / "source")
    with pytest.raises(ToolError, match="the builder was called"):
        api.build(source=source, output=tmp_path / "output", compile_cache="none")
    assert "is untested" in caplog.text


def test_windows_default_variant_is_compatible_with_mkl_and_numpy(context):
    def solve_with_variant(variant):
        specs = map(MatchSpec, ["mkl", "numpy", *variant.pins.depends])
        gateway = RepodataGateway(context, [CONDA_FORGE], platform="win-64")
        return gateway.solve(list(specs), list(map(MatchSpec, variant.pins.constrains)))

    default_variant = min(list_variants("win-64"), key=lambda variant: variant.rank)
    records = solve_with_variant(default_variant)
    (mkl,) = (record for record in records if record.name.normalized == "mkl")
    assert any(spec.startswith(default_variant.runtime.package) for spec in mkl.depends)
    with pytest.raises(UnsatisfiableError):
        solve_with_variant(find_variant("vcomp_noblas", "win-64"))
