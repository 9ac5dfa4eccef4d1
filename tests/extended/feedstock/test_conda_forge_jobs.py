"""Jobs of the conda-forge profile, on a stub source that installs conda-forge's real library."""

import shutil

import pytest
from helpers.commands import run_command, run_toolkit
from helpers.feedstocks import load_yaml, run_quick_init
from helpers.http_servers import serve_responses
from helpers.stub_sources import create_stub_source

from toolkit.artifacts import CondaPackage
from toolkit.conda import environments, tools
from toolkit.conda.public_channel import CONDA_FORGE
from toolkit.consumers.post_build import create_compiler_env
from toolkit.core.context import Context
from toolkit.recipe.scripts import FILES_DIRECTORY

CMAKE_PROJECT = """
project(oneDNN C CXX)
file(CREATE_LINK libdnnl.so.3.13 ${PROJECT_SOURCE_DIR}/lib/libdnnl.so.3 SYMBOLIC)
file(CREATE_LINK libdnnl.so.3 ${PROJECT_SOURCE_DIR}/lib/libdnnl.so SYMBOLIC)
install(DIRECTORY include lib DESTINATION .)
enable_testing()
add_test(upstream-cpu sh -c "test '$ENV{UPSTREAM_FAILS}' = ''")
add_test(upstream-gpu false)
"""
NO_OP_SOURCE = 'extern "C" int dnnl_primitive_execute() { return 0; }'


@pytest.fixture(scope="module")
def source(conda_forge_recipe, tmp_path_factory):
    package_directory = conda_forge_recipe.parent.parent
    directory = tmp_path_factory.mktemp("source") / "oneDNN"
    create_stub_source(directory, "3.13.4", CMAKE_PROJECT)
    for name in "include", "lib":
        shutil.copytree(package_directory / name, directory / name, symlinks=True)
    shutil.copytree(package_directory / "share/doc/dnnl", directory, dirs_exist_ok=True)
    return directory


@pytest.fixture(scope="module")
def build_job(source):
    """Builds the linux-64 job of a runtime, as conda-forge's CI does."""
    archive_path, root = source.with_name("oneDNN.tar"), source.with_name("feedstock")
    shutil.make_archive(source, "tar", source.parent, source.name)
    with Context() as context:
        executable = tools.ensure_executable(context, "rattler-build")

    def run_builder(runtime, output_directory, *flags, env=None, check=True):
        job_paths = root.glob(".ci_support/*.yaml")
        (job_path,) = (path for path in job_paths if load_yaml(path)["onednn_runtime"] == [runtime])
        args = "build", "--recipe", root / "recipe", "-m", job_path, "--target-platform=linux-64"
        flags = f"--output-dir={output_directory}", "--package-format=conda:1", *flags
        env = {"RATTLER_CACHE_DIR": environments.get_rattler_cache_directory(), **(env or {})}
        return run_command(executable, *args, *flags, env=env, check=check)

    with serve_responses(lambda request: (200, {}, archive_path.read_bytes())) as server_url:
        source_flag = f"--source={server_url}/oneDNN.tar"
        run_quick_init(root, "--maintainer=a", "--build-number=1", source_flag)
        yield run_builder


@pytest.fixture(scope="module")
def channel(build_job, tmp_path_factory):
    """The output of the two jobs whose packages have dependents on conda-forge."""
    directory = tmp_path_factory.mktemp("channel")
    result = build_job("libomp", directory)
    assert "upstream-cpu" in result.stdout + result.stderr
    assert "paths-mkldnn" in result.stdout + result.stderr
    build_job("threadpool", directory, "--test=skip")  # the stub's library uses OpenMP
    return directory


def test_only_openmp_job_is_preferred_and_build_number_is_unchanged(channel):
    indexes = [CondaPackage(path).index for path in channel.glob("linux-64/*.conda")]
    assert len(indexes) == 4
    for index in indexes:
        assert index["build_number"] == 1
        assert bool(index.get("track_features")) == index["build"].startswith("threadpool_")
        assert not index.get("constrains")


def test_dependents_of_onednn_solve_to_same_versions(context, channel):
    def solve_versions(specs, *local_channels):
        records = environments.solve_environment(context, specs, [*local_channels, CONDA_FORGE])
        records_by_name = {record.name.normalized: record for record in records}
        assert records_by_name["onednn"].url.startswith("file:") == bool(local_channels)
        return [str(records_by_name[spec].version) for spec in specs]

    for specs in ["pytorch"], ["libtorch"], ["jaxlib"], ["onednn", "mkl", "pytorch"]:
        assert solve_versions(specs, channel) == solve_versions(specs)


def test_failing_upstream_test_fails_job(build_job, tmp_path):
    env = {"UPSTREAM_FAILS": "1"}
    result = build_job("threadpool", tmp_path, "--env-isolation=none", env=env, check=False)
    assert result.exit_code
    assert "upstream-cpu (Failed)" in result.stdout + result.stderr


@pytest.mark.parametrize("builder", ["rattler-build", "conda-build"])
def test_build_records_profile_in_package(builder, source, tmp_path):
    """The stub's library is linked to GNU's runtime."""
    flags = "--profile=conda-forge", "--omp=gnu", "--glibc=2.28", f"--builder={builder}"
    run_toolkit("build", *flags, "--source", source, "-o", tmp_path)
    (package_path,) = tmp_path.glob("linux-64/onednn-3*.conda")
    assert run_toolkit("doctor", package_path, "--json").json["spec"]["profile"] == "conda-forge"


@pytest.mark.parametrize(
    ("defect", "expected_message"),
    [
        (None, None),
        ("-DCPU_RUNTIME=TBB", "built for another CPU runtime"),
        ("-DRUNTIME=libomp", "an OpenMP runtime other than libomp"),
        ("missing header", "dnnl.hpp: No such file"),
        ("no-op primitive", "incorrect result"),
    ],
)
def test_consumers_detect_injected_defect(context, defect, expected_message, source, tmp_path):
    prefix, build_directory, recipe = tmp_path / "prefix", tmp_path / "build", tmp_path / "recipe"
    env = create_compiler_env(context) | {
        "SHLIB_EXT": ".so",
        "CXXFLAGS": f"-isystem {prefix}/include",
        "LDFLAGS": "-Wl,--allow-shlib-undefined",
        "LD_LIBRARY_PATH": tools.ensure_environment(context, "onednn 3.13.4 omp_*") / "lib",
    }
    shutil.copytree(source, prefix, symlinks=True)
    shutil.copytree(FILES_DIRECTORY / "conda-forge", recipe)
    shutil.copytree(FILES_DIRECTORY / "onednn/cmake", recipe / "cmake", dirs_exist_ok=True)
    run_command("cmake", f"-DPREFIX={prefix}", "-P", recipe / "cmake/include-roots.cmake", env=env)
    flags = ["-GNinja", "-DRUNTIME=gomp", "-DCPU_RUNTIME=OMP"]
    if defect == "missing header":
        (prefix / "include/onednn/dnnl.hpp").unlink()
    elif defect == "no-op primitive":
        (tmp_path / "no_op.cpp").write_text(NO_OP_SOURCE)
        compiler_args = "-shared", "-fPIC", "no_op.cpp", "-o", "no_op.so"
        run_command(env["CXX"], *compiler_args, cwd=tmp_path, env=env)
        env["LD_PRELOAD"] = tmp_path / "no_op.so"
    elif defect:
        flags.append(defect)
    run_command(
        "cmake", "-S", prefix / "share/onednn/tests", "-B", build_directory, *flags, env=env
    )
    result = run_command("ninja", "-C", build_directory, "cmake-onednn", env=env, check=False)
    if not result.exit_code:
        result = run_command(build_directory / "cmake-onednn", env=env, check=False)
    assert bool(result.exit_code) == bool(expected_message)
    assert not expected_message or expected_message in result.stdout + result.stderr
