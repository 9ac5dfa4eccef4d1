"""Render a build plan as recipes for conda-build and rattler-build."""
