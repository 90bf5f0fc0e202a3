"""A real Dask scheduler with two worker processes, on 127.0.0.1."""

import os
import pickle
import signal

import numpy as np
import pandas as pd
import pytest

from annealearn import (
    AnnealClassifier,
    AnnealRegressor,
    Graph,
    Simulator,
    Tiles,
    diagnostics,
    presets,
    sweep,
)
from annealearn.annealers.cluster import Cluster
from annealearn.models.estimators import features_for
from annealearn.models.settings import configure
from annealearn.models.table_model import pipeline_of

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow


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


def chunks_of(features, X):
    pipeline = pipeline_of(features)
    return pipeline.features(pipeline.job(X))


def test_a_model_equals_the_local_one(client, digits):
    model = AnnealClassifier(Tiles(n_tiles=5), shots=200, random_state=0)
    here, there = (
        configure(model, scheduler=at).fit(digits[0], digits[2])
        for at in (None, client.scheduler.address)
    )
    assert np.array_equal(here.predict_proba(digits[1]), there.predict_proba(digits[1]))
    ratios = [diagnostics.participation(fitted, digits[0]).of_mean for fitted in (here, there)]
    assert ratios[0] == pytest.approx(ratios[1])


@pytest.mark.parametrize(
    "model",
    [
        AnnealClassifier(Tiles(n_tiles=1), shots=200, random_state=0),
        AnnealRegressor(Tiles(n_tiles=1), scaling=None),
        AnnealRegressor(Tiles(Graph.chain(3), 16, projection="adaptive")),
    ],
    ids=["classifier", "unscaled", "adaptive"],
)
def test_a_ridge_on_many_rows_is_summed_on_the_workers(client, rng, monkeypatch, model):
    X = rng.normal(size=(1200, 3))
    y = X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=1200)
    y = y > 0 if isinstance(model, AnnealClassifier) else np.c_[y, 100 + X[:, 2]]
    given, returned, result = (rng.uniform(0, 2, 1200), np.arange(1200) // 3), [], Cluster.result

    def counted(cluster, task):
        returned.append(len(pickle.dumps(found := result(cluster, task))))
        return found

    monkeypatch.setattr(Cluster, "result", counted)
    there = configure(model, scheduler=client.scheduler.address)
    there.fit(X[:300], y[:300], *(x[:300] for x in given))
    few = sum(returned)
    there.fit(X, y, *given)
    assert sum(returned) - few == pytest.approx(few, rel=0.05)
    here = configure(model).fit(X, y, *given)
    np.testing.assert_allclose(
        there.readout_.coef_, here.readout_.coef_, atol=1e-3 * abs(here.readout_.coef_).max()
    )
    np.testing.assert_allclose(1.0 * there.predict(X), here.predict(X), atol=1e-3)
    assert there.training_score_ == pytest.approx(here.training_score_, abs=1e-5)
    assert there.linear_share_ == pytest.approx(here.linear_share_, abs=0.05)


def test_a_sweep_equals_the_local_one(client, digits):
    model, grid = presets.paper_mnist(4), {"time": [1, 2, 3], "shots": [100, None]}
    there = sweep(configure(model, scheduler=client.scheduler.address), digits, grid)
    pd.testing.assert_frame_equal(there, sweep(model, digits, grid))


def test_the_command_line(client, cli):
    command = ["train", "digits", "--preset", "paper-digits", "--no-baselines"]
    there = cli(*command, "--scheduler", client.scheduler.address).out
    assert there.splitlines()[:-1] == cli(*command).out.splitlines()[:-1]


def test_tasks_stay_under_dasks_size_warning(client, rng, recwarn):
    X = rng.normal(size=(4000, 500))
    model = AnnealClassifier(
        Tiles(Graph.chain(2), 1), Simulator(scheduler=client.scheduler.address)
    )
    model.fit(X, X[:, 0] > 0)
    sweep(model, (X, X[:, 0] > 0), {"time": [1, 2]})
    assert not [each for each in recwarn if "large graph" in str(each.message)]


@pytest.mark.parametrize(
    ("loss", "error", "message"),
    [
        ("workers", TimeoutError, "had no worker for 1 s"),
        pytest.param("scheduler", ConnectionError, "lost the connection"),
    ],
)
def test_a_cluster_that_goes_away(digits, monkeypatch, caplog, loss, error, message):
    monkeypatch.setattr("annealearn.annealers.cluster.WAIT_FOR_ANOTHER_WORKER", 1)
    features = features_for(presets.paper_mnist(4)).fit(digits[0])
    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as local:
        features.annealer_.scheduler = local.scheduler_address
        chunks = chunks_of(features, digits[0])
        next(chunks)
        local.sync(local.workers[0].close if loss == "workers" else local.scheduler.close)
        with pytest.raises(error, match=message):
            list(chunks)
    assert loss == "scheduler" or "waiting up to 1 s" in caplog.text


def test_a_worker_killed_in_mid_run(client, digits):
    features = features_for(presets.paper_mnist(9, shots=100))
    expected = features.fit(digits[0]).transform(digits[0])
    features.annealer_.scheduler = client.scheduler.address
    chunks = chunks_of(features, digits[0])
    found = [next(chunks)[1]]
    os.kill(min(client.run(os.getpid).values()), getattr(signal, "SIGKILL", signal.SIGTERM))
    assert np.array_equal(np.concatenate(found + [block for _, block in chunks]), expected)
