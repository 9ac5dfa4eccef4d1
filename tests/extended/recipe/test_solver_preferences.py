"""Which build conda selects from the index entries of the rendered recipes."""

import pytest
from helpers.solver_preferences import SolverPreferenceTests, solve_with_conda


class TestCondaPreferences(SolverPreferenceTests):
    @pytest.fixture
    def solver(self):
        return solve_with_conda
