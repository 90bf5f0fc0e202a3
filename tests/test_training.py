from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

from annealearn import (
    AnnealClassifier,
    AnnealRegressor,
    CustomEncoder,
    Graph,
    Patches,
    Simulator,
    Tiles,
    Training,
    compare,
    frozen,
    load,
    presets,
    save,
    sweep,
)
from annealearn.models import stages
from annealearn.models.settings import configure
from annealearn.parts import Refusal
from annealearn.storage.fingerprint import fingerprint
from annealearn.studies import ablations
from annealearn.training.network import Network

SMALL = Tiles(Graph.chain(4), 1, projection="dense")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def small(**settings):
    return AnnealClassifier(
        SMALL, **{"shots": 30, "training": Training(4), "random_state": 0} | settings
    )


@pytest.mark.parametrize(
    "model",
    [
        AnnealClassifier(Tiles(Graph.ring(3), 2), Simulator([1, 2]), observables=["sqrt", "zz"]),
        AnnealClassifier(
            Tiles(Graph.chain(4), 2, fields=False),
            Simulator(readout_error=0.1),
            observables="sqrt-windows-2",
        ),
        AnnealClassifier(Patches((4, 4), Tiles(Graph.chain(3), 2), size=2, regions=2)),
        ablations.uncoupled(AnnealClassifier(Patches((16,), SMALL, regions=2), observables="z")),
        ablations.thermal(AnnealClassifier(SMALL, observables="distribution"), 0.7),
    ],
    ids=["two times", "no fields", "patches", "uncoupled", "thermal"],
)
def test_the_networks_gradient_matches_differences(model, rng):
    X = rng.normal(size=(30, 16))
    pipeline = stages.plan_pipeline(model, X)
    encoder = pipeline.encoder.trainable(X)
    network = Network(pipeline, pipeline.annealer.for_training(1e-9), encoder.inputs)
    features, pull_back = network.features(X[:5], rng)
    cotangent = rng.normal(size=features.shape)
    assert features.shape == (5, pipeline.size)
    for values, gradient in zip(encoder.parameters, pull_back(cotangent), strict=True):
        values += (change := 1e-6 * rng.normal(size=values.shape))
        moved = network.features(X[:5], rng)[0]
        values -= change
        assert (gradient * change).sum() == pytest.approx(
            ((moved - features) * cotangent).sum(), rel=0.02
        )


def test_training_beats_a_drawn_encoder_and_keeps_the_range(digits):
    X_train, X_test, y_train, y_test = digits
    model = presets.trained(shots=20, random_state=0).set_params(training__epochs=8)
    drawn = clone(model).set_params(training=None).fit(X_train, y_train).score(X_test, y_test)
    assert model.fit(X_train, y_train).score(X_test, y_test) > max(drawn + 0.15, 0.8)
    problems = model.features_.encoder_.problems(100 * X_test)
    assert abs(problems.couplings).max() <= 1
    assert not problems.fields.any()


def test_regression_finds_the_direction_that_matters(rng):
    X = rng.normal(size=(900, 30))
    y = 1000 + 50 * np.sin(2 * X[:, 0])
    model = AnnealRegressor(SMALL, training=Training(25)).fit(X[:700], y[:700])
    assert model.score(X[700:], y[700:]) > 0.7


def test_nothing_is_learned_from_noise_even_with_repeats(rng):
    X, y = rng.normal(size=(450, 20)), rng.normal(size=450)
    model = AnnealRegressor(SMALL, training=Training(30, patience=3))
    model.fit(np.tile(X[:150], (2, 1)), np.tile(y[:150], 2))
    assert len(model.losses_) < 15
    assert model.score(X[150:], y[150:]) > -0.15


@pytest.mark.slow
def test_one_seed_gives_one_model_on_any_threads_and_after_saving(digits):
    X, new, y, _ = digits
    noisy = configure(small(), disorder=0.05, realisations=2)
    one, three = (configure(noisy, n_jobs=n).fit(np.tile(X, (4, 1)), np.tile(y, 4)) for n in (1, 3))
    save(three, "trained.model")
    assert np.array_equal(one.predict_proba(new), load("trained.model").predict_proba(new))
    assert np.array_equal(one.losses_, load("trained.model").losses_)


def test_a_frozen_encoder_survives_refits_files_and_sweep_keys(digits):
    X, new, y, _ = digits
    model, other = (small(training=Training(k)).fit(X, y) for k in (1, 2))
    save(frozen(model).set_params(shots=5).fit(X[:200], y[:200]), "frozen.model")
    refitted = clone(load("frozen.model")).fit(X, y)
    terms = (each.features_.encoder_.problems(new).terms for each in (model, refitted))
    assert np.array_equal(*terms)
    assert fingerprint(frozen(model)) != fingerprint(frozen(other))
    with pytest.raises(ValueError, match="gamma is not a setting"):
        configure(frozen(model), gamma=2)


def test_a_sweep_trains_each_point_as_a_fit_would(digits):
    table = sweep(configure(small(), gamma=1), digits, {"shots": [5, 50]}, repeats=1)
    X_train, X_test, y_train, y_test = digits
    direct = configure(small(shots=50), gamma=1).fit(X_train, y_train).score(X_test, y_test)
    assert table.test_score[1] == pytest.approx(direct, abs=0.01)


@pytest.mark.slow
def test_compare_trains_the_twins_too(digits):
    found = compare((digits[0][:400], digits[2][:400]), small(training=Training(6)), splits=2).table
    assert (
        found.score[["anneal", "uncoupled qubits", "thermal distribution", "trained network"]].min()
        > 0.6
    )


def test_the_command_line_trains_and_plots(cli):
    cli(
        "train",
        "digits",
        "--preset",
        "trained-images",
        "--training-epochs",
        "1",
        "--tiles",
        "1",
        "--loss-plot",
        "loss.png",
        "--out",
        "a.model",
    )
    assert load("a.model").losses_.shape == (2, 2)
    assert Path("loss.png").stat().st_size


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"training": Training(learning_rate=1e5, weight_decay=0)}, ValueError, "diverged"),
        ({"training": Training(validation=0)}, ValueError, "validation"),
        ({"training": True}, TypeError, "must be a Training"),
        ({"observables": np.sqrt}, Refusal, "frozen"),
        ({"encoder": CustomEncoder(Graph.chain(2), lambda X: X[:, :3])}, Refusal, "no weights"),
    ],
)
def test_what_cannot_be_trained_is_refused(digits, settings, error, message):
    with pytest.raises(error, match=message):
        small().set_params(**settings).fit(digits[0], digits[2])
