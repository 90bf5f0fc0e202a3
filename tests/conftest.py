import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from sklearn.datasets import load_digits

from annealearn.cli.app import main

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def folder_or_skip(variable, what):
    if not os.environ.get(variable):
        pytest.skip(f"needs {what}: set {variable} to their folder")
    return Path(os.environ[variable])


@pytest.fixture
def dwave_schedules():
    return folder_or_skip("DWAVE_SCHEDULES", "D-Wave's schedule files")


@pytest.fixture
def dwave_traffic():
    return folder_or_skip("DWAVE_TRAFFIC", "the cassettes of dwave-inspector's tests")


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
