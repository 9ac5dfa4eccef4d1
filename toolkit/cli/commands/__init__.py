"""One module for each command, which is imported only when that command runs.

Each defines `EXAMPLE`, `add_arguments(parser)` and `run_command(args) -> CommandOutput`.
"""
