"""Build, test, inspect and publish oneDNN packages that use one OpenMP runtime."""

__version__ = "0.2.0"
