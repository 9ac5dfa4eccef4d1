"""`doctor` and `verify`: an analysis of what loads, checks on it, and their remediation."""
