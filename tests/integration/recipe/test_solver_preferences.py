"""Which build micromamba and pixi select from the index entries of the rendered recipes."""

import pytest
from helpers.solver_preferences import SolverPreferenceTests, solve_with_micromamba, solve_with_pixi


class TestSolverPreferences(SolverPreferenceTests):
    @pytest.fixture(params=[solve_with_micromamba, solve_with_pixi])
    def solver(self, request):
        return request.param
