"""What every solver must select with the toolkit's channel ahead of conda-forge.

A test module subclasses `SolverContract`, and defines a `solver` fixture.
"""

import json
import textwrap

import pytest

from helpers.built_packages import run_rattler_build
from helpers.commands import run_command
from toolkit.conda import environments
from toolkit.conda.errors import UnsatisfiableError
from toolkit.conda.public_channel import CONDA_FORGE
from toolkit.core.cache import get_cache_directory
from toolkit.core.errors import ToolError
from toolkit.model.build_string import BuildString
from toolkit.model.variant import list_variants

_RUNTIME_PACKAGES = {"gomp": "libgomp", "iomp5": "intel-openmp", "libomp": "llvm-openmp"}
_MUTEX_SUFFIXES = {"gomp": "_gnu", "iomp5": "_intel", "libomp": "_llvm"}
_DOWNSTREAM_RECIPE = """
    package: {name: downstream, version: "1"}
    build:
      script:
        - echo 'int main() { return !dnnl_version(); }' > main.c
        - mkdir -p $PREFIX/bin
        - $CC $CFLAGS -include dnnl.h main.c $LDFLAGS -ldnnl -o $PREFIX/bin/downstream
    requirements:
      build: [gcc_linux-64 14.*, sysroot_linux-64 2.17.*]
      host: [onednn]
    tests:
      - script: [downstream, test ! -e $PREFIX/include/dnnl.h]
"""


def solve_with_rattler(context, specs, channels):
    """Return the version and build string of each package by name, or None for a conflict."""
    try:
        records = environments.solve_environment(context, specs, channels)
    except ToolError as error:
        assert isinstance(error.__cause__, UnsatisfiableError), error
        return None
    return {record.name.normalized: (str(record.version), str(record.build)) for record in records}


def solve_with_executable(executable, priority, specs, channels):
    """Like `solve_with_rattler`, for conda or micromamba with the channel `priority`."""
    env = {
        "CONDA_CHANNEL_PRIORITY": priority,
        "MAMBA_CHANNEL_PRIORITY": priority,
        "CONDA_PKGS_DIRS": get_cache_directory("conda-pkgs"),
    }
    flags = ["--dry-run", "--json", "-p", get_cache_directory("work") / "unused"]
    flags += ["--override-channels", *(arg for channel in channels for arg in ("-c", channel))]
    result = run_command(executable, "create", *flags, *specs, env=env, check=False)
    if result.exit_code:
        assert _is_conflict(result.stdout), result
        return None
    return {
        package["name"]: (package["version"], package.get("build_string") or package["build"])
        for package in result.json["actions"]["LINK"]
    }


def _is_conflict(output):
    """Check the fields of the solver's JSON that a network failure does not set."""
    try:
        response = json.loads(output)
    except ValueError:
        return False
    is_unsatisfiable = "Unsatisfiable" in response.get("exception_name", "")
    return is_unsatisfiable or bool(response.get("solver_problems"))


def _get_variant(solution):
    return BuildString(solution["libonednn"][1]).variant_name


class SolverContract:
    @pytest.fixture(scope="class")
    @classmethod
    def downstream_channel(cls, source_channel, tmp_path_factory):
        """A recipe that was written for conda-forge's onednn, built against the toolkit's."""
        directory = tmp_path_factory.mktemp("downstream")
        (directory / "recipe").mkdir()
        (directory / "recipe/recipe.yaml").write_text(textwrap.dedent(_DOWNSTREAM_RECIPE))
        run_rattler_build(directory / "recipe", directory / "out", source_channel)
        return directory / "out"

    @pytest.fixture
    def solve(self, solver, source_channel, downstream_channel):
        def solve_specs(*specs, channel=source_channel):
            private_urls = [channel.as_uri(), downstream_channel.as_uri()] if channel else []
            return solver(specs, [*private_urls, CONDA_FORGE])

        return solve_specs

    def test_downstream_package_pins_runtime_but_not_blas(self, solve):
        solution = solve("downstream")
        assert _get_variant(solution) == "gomp_noblas"
        assert "onednn" not in solution
        assert solve("downstream", "llvm-openmp") is None
        assert solve("downstream", "onednn=*=iomp5_*") is None
        assert _get_variant(solve("downstream", "libonednn=*=*_cblas_*")) == "gomp_cblas"

    def test_each_variant_installs_exactly_one_runtime(self, solve, source_channel):
        built_variants = [
            variant
            for variant in list_variants()
            if any(source_channel.glob(f"*/onednn-3*-{variant.name}_*"))
        ]
        assert len(built_variants) >= 7
        for variant in built_variants:
            solution, runtime = solve(variant.match_spec), variant.runtime.name
            assert _get_variant(solution) == variant.name
            if variant.runtime.family:
                assert solution["_openmp_mutex"][1].endswith(_MUTEX_SUFFIXES[runtime])
                assert solution.keys() & _RUNTIME_PACKAGES.values() == {_RUNTIME_PACKAGES[runtime]}

    def test_solver_selects_compatible_runtime(self, solve):
        assert _get_variant(solve("onednn")) == "gomp_noblas"
        assert _get_variant(solve("onednn-cpu-omp")) == "gomp_noblas"
        assert _get_variant(solve("onednn", "mkl")) == "libomp_noblas"
        assert _get_variant(solve("onednn=*=iomp5_*")) == "iomp5_noblas"
        assert _get_variant(solve("onednn=*=*_mklml_*")) == "gomp_mklml"
        assert solve("onednn=*=gomp_*", "mkl") is None

    def test_pytorch_gets_libomp_without_downgrade(self, solve, prebuilt_channel):
        solution = solve("onednn", "pytorch>=2.13", channel=prebuilt_channel)
        assert _get_variant(solution) == "libomp_noblas"
        solution = solve("onednn", "pytorch", channel=prebuilt_channel)
        assert _get_variant(solution) == "libomp_noblas"
        assert solution["pytorch"][0] == solve("pytorch", channel=None)["pytorch"][0]

    @pytest.mark.parametrize("name", ["libgcc", "numpy", "mkl"])
    def test_channel_does_not_affect_other_packages(self, solve, name):
        assert solve(name) == solve(name, channel=None)
