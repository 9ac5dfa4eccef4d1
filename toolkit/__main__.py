import sys

from toolkit.cli.main import run_program

sys.exit(run_program())
