"""A real Dask scheduler with two worker processes, on 127.0.0.1."""

import os
import signal

import numpy as np
import pandas as pd
import pytest

from annealearn import AnnealClassifier, Tiles, diagnostics, presets, sweep
from annealearn.models.settings import configure

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster, set_as_default=False) as found,
    ):
        yield found


def test_a_model_equals_the_local_one(client, digits):
    model = AnnealClassifier(Tiles(n_tiles=4), shots=200, random_state=0)
    here, there = (
        configure(model, scheduler=at).fit(digits[0], digits[2])
        for at in (None, client.scheduler.address)
    )
    assert np.array_equal(here.predict_proba(digits[1]), there.predict_proba(digits[1]))
    ratios = [diagnostics.participation(fitted, digits[0]).of_mean for fitted in (here, there)]
    assert ratios[0] == pytest.approx(ratios[1])


def test_a_sweep_equals_the_local_one(client, digits):
    model, grid = presets.paper_mnist(4), {"time": [1, 2, 3], "shots": [100, None]}
    there = sweep(configure(model, scheduler=client.scheduler.address), digits, grid)
    pd.testing.assert_frame_equal(there, sweep(model, digits, grid))


def test_the_command_line(client, cli):
    command = ["train", "digits", "--preset", "paper-digits", "--no-baselines"]
    there = cli(*command, "--scheduler", client.scheduler.address).out
    assert there.splitlines()[:-1] == cli(*command).out.splitlines()[:-1]


def test_a_worker_killed_in_mid_run(client, digits):
    features = presets.paper_mnist(9, shots=100).make_features()
    expected = features.fit_transform(digits[0])
    features.annealer_.scheduler = client.scheduler.address
    chunks = features.chunks(digits[0])
    found = [next(chunks)[1]]
    os.kill(min(client.run(os.getpid).values()), getattr(signal, "SIGKILL", signal.SIGTERM))
    assert np.array_equal(np.concatenate(found + [block for _, block in chunks]), expected)
