"""A job of the full profile's feedstock, built as conda-forge's CI builds it."""

import pytest
from helpers.commands import run_command
from helpers.feedstocks import BUILD_TOOLS, read_ci_jobs, run_init
from helpers.http_servers import serve_responses

from toolkit.artifacts import CondaPackage
from toolkit.builder.compile_cache import create_launcher_env
from toolkit.conda import environments, tools
from toolkit.core.cache import get_cache_directory


def list_builder_args(recipe_format, recipe_directory, output_directory):
    if recipe_format == "rattler":
        return [
            *("build", "--recipe", recipe_directory, "--target-platform", "linux-64"),
            *("--output-dir", output_directory, "--package-format=conda:1"),
        ]
    return [
        *(recipe_directory, "--suppress-variables", "--croot", output_directory),
        *("--override-channels", "-c", "conda-forge", "--no-anaconda-upload"),
        *("--package-format=2", "--zstd-compression-level=1"),
    ]


@pytest.fixture
def source_url(onednn_source):
    """A feedstock's recipe always downloads its source, and never refers to a local file."""
    with serve_responses(lambda request: (200, {}, onednn_source.read_bytes())) as server_url:
        yield f"{server_url}/onednn{''.join(onednn_source.suffixes[-2:])}"


@pytest.mark.usefixtures("source_channel")  # it fills the compile cache
@pytest.mark.parametrize("recipe_format", BUILD_TOOLS)
def test_job_builds_onednn_without_toolkit(context, recipe_format, source_url, tmp_path):
    root, output_directory = tmp_path / "feedstock", tmp_path / "output"
    flags = "--maintainer=alice", "--platform=linux-64", "--build-number=3", "--profile=full"
    run_init(root, *flags, f"--format={recipe_format}", "--source", source_url)
    executable = tools.ensure_executable(context, BUILD_TOOLS[recipe_format])
    args = list_builder_args(recipe_format, root / "recipe", output_directory)
    env = tools.get_subprocess_env(context, executable)
    env |= create_launcher_env(context, None, tmp_path)
    env["RATTLER_CACHE_DIR"] = environments.get_rattler_cache_directory()
    env["CONDA_PKGS_DIRS"] = get_cache_directory("conda-pkgs")
    job_path = read_ci_jobs(root)["linux-64"]["gomp_noblas"]

    result = run_command(executable, *args, "-m", job_path, env=env)

    packages = map(CondaPackage, output_directory.glob("linux-64/*.conda"))
    indexes = {package.index["name"]: package.index for package in packages}
    assert indexes.keys() == {"libonednn", "onednn", "onednn-cpu-omp"}
    for index in indexes.values():
        assert index["build"].startswith("gomp_noblas_h")
        assert index["build_number"] == 1_000_003
        assert not index.get("track_features")
    assert "_openmp_mutex * *_gnu" in indexes["libonednn"]["depends"]
    log = result.stdout + result.stderr
    assert "passed " in log
    assert "FAILED " not in log
