from helpers.feedstock_fixtures import conda_forge_recipe, smithy_stub  # noqa: F401
