import sys

from annealearn.cli.app import run

sys.exit(run())
