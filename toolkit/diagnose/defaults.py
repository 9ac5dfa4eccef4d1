"""Defaults that the API shares. This module imports nothing, so that `--help` stays fast."""

DEFAULT_IMPORT_TIMEOUT = 120  # seconds
