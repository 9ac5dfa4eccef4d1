"""The guides that require a framework or a patched build of oneDNN."""

import json
import re
from pathlib import Path

from helpers.built_packages import find_package
from helpers.commands import run_toolkit
from helpers.guide_runner import GuideRunner
from helpers.real_environments import get_healthy_environment

from toolkit.conda import environments


def test_pytorch_guide_finds_static_libraries(tmp_path):
    (tmp_path / ".venv").symlink_to(get_healthy_environment("pip torch"))
    guide = GuideRunner("pytorch", tmp_path, PYTHONDONTWRITEBYTECODE="1")
    static_report, import_report, verbose_output = guide.run_remaining_steps()
    assert re.search(r"mkl 2024\.2 +static", static_report)
    assert re.search(r"3\.12\.0 omp \(gnu\) +static", static_report)
    assert "mapped after importing torch" in import_report
    assert "exec,cpu,convolution" in verbose_output


def test_horovod_guide_builds_against_mxnet(context, tmp_path):
    prefix = tmp_path / "env"
    specs = "python 3.10.*", "pip", "setuptools <70", "wheel", "packaging", "numpy <1.24"
    environments.create_environment(context, prefix, specs)
    guide = GuideRunner(
        "horovod", tmp_path, prefix / "bin", CONDA_PREFIX=prefix, VIRTUAL_ENV="", MAKEFLAGS="-j2"
    )
    guide.run_step()
    expected_fix = guide.remaining_steps[1].replace("$CONDA_PREFIX", str(prefix)).replace('"', "")
    assert f"fix: {expected_fix}" in guide.run_step(exit_code=1)
    guide.run_step()
    findings = run_toolkit("doctor", prefix, "--json", exit_code=None).json["findings"]
    codes = {finding["code"] for finding in findings}
    assert {code for code in codes if code.startswith("headers-")} == {"headers-stand-in"}
    assert "".join(guide.run_remaining_steps()).count("allreduced [3.0, 3.0, 3.0, 3.0]") == 2


def test_patched_build_guide_publishes_and_yanks(source_channel, onednn_source, tmp_path):
    unpatched_package = find_package(source_channel, "onednn", "gomp_noblas")
    run_toolkit("publish", unpatched_package, "--to", tmp_path / "site", "--no-consumers")
    (tmp_path / "toolkit.toml").write_text(f"source = {json.dumps(str(onednn_source))}")
    guide, library_path = GuideRunner("patched-build", tmp_path), tmp_path / "env/lib/libdnnl.so.3"
    log_directory = re.search(r"(?m)^logs +(.*)", guide.run_step())[1]
    assert "cases passed" in Path(log_directory, "gomp_noblas.log").read_text()
    guide.run_step()
    assert "acme.patch" in guide.run_step()
    assert b"acme oneDNN" in library_path.read_bytes()
    assert "yanked" in "".join(guide.run_remaining_steps())
    assert b"acme oneDNN" not in library_path.read_bytes()
