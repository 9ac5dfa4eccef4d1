"""conda on the metadata of real packages."""

from functools import partial

import pytest
from helpers.solver_contract import SolverContract, solve_with_executable

from toolkit.conda import tools


class TestCondaSolver(SolverContract):
    @pytest.fixture(params=["strict", "flexible"])
    def solver(self, request, context):
        conda = tools.ensure_pinning_file(context).parent / "bin/conda"
        return partial(solve_with_executable, conda, request.param)
