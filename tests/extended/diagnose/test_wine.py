"""The toolkit on Windows Python under Wine, with Intel's real OpenMP runtime."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
from helpers.binary_files import make_libomp_dylib, make_macho_extension
from helpers.commands import PROJECT_ROOT, run_command, run_toolkit
from helpers.stub_artifacts import (
    build_vendored_package,
    create_conda_package,
    create_wheel,
    generate_headers,
    write_files,
)

from toolkit.conda.tools import ensure_environment
from toolkit.core.cache import ensure_cache_entry
from toolkit.core.context import Context
from toolkit.core.filesystem import compute_short_hash

pytestmark = pytest.mark.skipif(not shutil.which("wine"), reason="this host has no Wine")
PIP_WINDOWS_FLAGS = ("--only-binary=:all:", "--python-version=3.11", "--platform=win_amd64")
START_RUNTIME_CODE = """import ctypes, os
runtime = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libiomp5md.dll"))
threads = runtime.omp_get_max_threads()
"""


def to_windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


class Wine:
    """`tools_directory` contains Python in `python/`, and the toolkit's dependencies in `site/`."""

    def __init__(self, tools_directory, wine_prefix):
        self.tools_directory = tools_directory
        self.env = os.environ | {
            "WINEPREFIX": str(wine_prefix),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe=",  # no downloads and no crash dialog
            "KMP_AFFINITY": "disabled",
            "PYTHONPATH": ";".join(map(to_windows_path, (PROJECT_ROOT, tools_directory / "site"))),
            "PYTHONDONTWRITEBYTECODE": "1",
        }

    def run(self, *args):
        command = ["wine", *(arg if isinstance(arg, str) else to_windows_path(arg) for arg in args)]
        return subprocess.run(
            command, env=self.env, input="", capture_output=True, encoding="latin-1", timeout=120
        )

    def run_toolkit(self, *args, exit_code=0):
        result = self.run(self.tools_directory / "python/python.exe", "-m", "toolkit", *args)
        assert (result.returncode, "Traceback" in result.stderr) == (exit_code, False), result
        return result.stdout

    def create_environment(self, prefix, files):
        shutil.copytree(self.tools_directory / "python", prefix)
        write_files(prefix / "Lib/site-packages", files)
        return prefix


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    pyproject = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())
    requirements = pyproject["project"]["dependencies"]

    def install_tools(directory):
        micromamba = ensure_environment(context, "micromamba") / "bin/micromamba"
        command = (micromamba, "create", "-y", "-p", directory / "python", "-c", "conda-forge")
        run_command(*command, "--platform=win-64", "python=3.11", env={"CONDA_OVERRIDE_WIN": "10"})
        for pip_args in (
            ("install", "--no-compile", "--target", directory / "site", *requirements),
            ("download", "--no-deps", "--dest", directory, "ctranslate2==4.9.5"),
        ):
            run_command(sys.executable, "-m", "pip", *pip_args, *PIP_WINDOWS_FLAGS)

    with Context() as context:
        key = compute_short_hash(" ".join(requirements))
        tools_directory = ensure_cache_entry(context, "test-windows", key, install_tools)
    instance = Wine(tools_directory, tmp_path_factory.mktemp("wine"))
    instance.run("wineboot")
    yield instance
    subprocess.run(["wineserver", "--kill"], env=instance.env)  # only this WINEPREFIX's server


def test_error_15_is_predicted_and_the_remediation_fixes_it(wine, tmp_path):
    with zipfile.ZipFile(next(wine.tools_directory.glob("*.whl"))) as zip_file:
        runtime = zip_file.read("ctranslate2/libiomp5md.dll")
    prefix = wine.create_environment(tmp_path / "my env", {})
    for name in "one", "two":
        files = {f"{name}/__init__.py": START_RUNTIME_CODE, f"{name}/libiomp5md.dll": runtime}
        with zipfile.ZipFile(create_wheel(tmp_path, files, name, tag="win_amd64")) as zip_file:
            zip_file.extractall(prefix / "Lib/site-packages")
    workload = (prefix / "python.exe", "-c", "import one, two; print(two.threads > 0)")
    report = json.loads(wine.run_toolkit("doctor", prefix, "--json", exit_code=1))
    assert (report["findings"][0]["code"], report["ok"]) == ("openmp-duplicate", False)
    assert "OMP: Error #15" in wine.run(*workload).stderr
    import_flags = ("--import", "one", "--import", "two")
    assert "import two aborted" in wine.run_toolkit("doctor", prefix, *import_flags, exit_code=1)

    (tmp_path / "remediation.bat").write_text("\r\n".join(report["cure"]["commands"]))
    assert wine.run("cmd", "/c", tmp_path / "remediation.bat").returncode == 0
    assert wine.run(*workload).stdout.strip() == "True"
    report = json.loads(wine.run_toolkit("doctor", prefix, *import_flags, "--json"))
    assert [library["name"] for library in report["imports"]["mapped"]] == ["intel"]
    assert report["safeguards"]


def test_failed_and_hung_imports_are_reported(wine, tmp_path):
    prefix = wine.create_environment(tmp_path / "env", {"hangs.py": "import time; time.sleep(600)"})
    flags = ("--import", "absent", "--import", "hangs", "--timeout", "10", "--json")
    findings = json.loads(wine.run_toolkit("doctor", prefix, *flags, exit_code=1))["findings"]
    assert {"import-failed", "import-hung"} <= {finding["code"] for finding in findings}


def test_report_on_elf_and_macho_files_matches_linux(wine, tmp_path):
    files = {
        "m/a.so": make_macho_extension("@loader_path/libomp.dylib"),
        "m/libomp.dylib": make_libomp_dylib(),
    }
    files |= build_vendored_package("a", "gnu") | build_vendored_package("b", "intel")
    directory = write_files(tmp_path / "ünï-日本", files)
    linux_report = run_toolkit("doctor", directory, "--json", exit_code=1).json
    windows_report = json.loads(wine.run_toolkit("doctor", directory, "--json", exit_code=1))
    assert windows_report["openmp"] == linux_report["openmp"]
    assert "openmp-mixed" in wine.run_toolkit("doctor", directory, exit_code=1)


def test_verify_variants_and_gen_recipe_run_on_windows(wine, tmp_path):
    channel = tmp_path / "channel"
    create_conda_package(channel / "win-64", generate_headers("Library/include"), subdir="win-64")
    create_wheel(channel, build_vendored_package("a", "gnu"))
    assert "2 passed" in wine.run_toolkit("verify", "--no-consumers", channel)
    assert "vcomp_noblas" in wine.run_toolkit("variants", "--platform", "win-64")
    args = "gen-recipe", "--platform", "win-64", "-o", tmp_path / "recipes"
    assert "wrote" in wine.run_toolkit(*args)
    run_toolkit(*args, "--check")
