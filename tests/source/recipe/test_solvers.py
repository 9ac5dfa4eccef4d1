"""py-rattler and micromamba on the metadata of real packages."""

import socket
from functools import partial

import pytest
from helpers.built_packages import extract_package, read_info_json
from helpers.solver_contract import SolverContract, solve_with_executable, solve_with_rattler

from toolkit.conda import tools
from toolkit.conda.public_channel import CONDA_FORGE


@pytest.fixture
def micromamba(context):
    return tools.ensure_environment(context, "micromamba") / "bin/micromamba"


class TestSolvers(SolverContract):
    @pytest.fixture(params=["rattler", "micromamba-strict", "micromamba-flexible"])
    def solver(self, request, context, micromamba):
        if request.param == "rattler":
            return partial(solve_with_rattler, context)
        return partial(solve_with_executable, micromamba, request.param.partition("-")[2])

    def test_downstream_package_inherits_pin_and_constraints(self, downstream_channel, tmp_path):
        (package_path,) = downstream_channel.glob("linux-64/downstream-*.conda")
        index = read_info_json(extract_package(package_path, tmp_path), "index")
        onednn_specs = [spec for spec in index["depends"] if "onednn" in spec]
        assert onednn_specs == ["libonednn >=3.7.2,<4.0a0 gomp_*"]
        assert "pytorch >=2.7" in index["constrains"]


def test_conda_forge_onednn_conflicts_with_libonednn(micromamba, source_channel):
    solve = partial(solve_with_executable, micromamba, "disabled")
    assert solve(["onednn=3.13.4"], [source_channel, CONDA_FORGE])
    assert solve(["onednn=3.13.4", "libonednn"], [source_channel, CONDA_FORGE]) is None


def test_unreachable_channel_is_not_reported_as_conflict(micromamba):
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        channel = f"http://127.0.0.1:{closed_socket.getsockname()[1]}/resolve"
        with pytest.raises(AssertionError):
            solve_with_executable(micromamba, "strict", ["onednn"], [channel])
