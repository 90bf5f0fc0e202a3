import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from sklearn.datasets import load_digits

from annealearn.cli.app import main

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture
def dwave_schedules():
    folder = os.environ.get("DWAVE_SCHEDULES")
    if not folder:
        pytest.skip("needs D-Wave's schedule files: set DWAVE_SCHEDULES to their folder")
    return Path(folder)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def digits():
    """A small split: X_train, X_test, y_train, y_test."""
    X, y = load_digits(return_X_y=True)
    return X[:300], X[300:400], y[:300], y[300:400]


@pytest.fixture
def cli(capsys):
    """Runs a command, checks its exit code, and returns what it printed."""

    def run(*arguments, code=0):
        capsys.readouterr()
        found = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert found == code, printed.err
        return printed

    return run
