import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import datasets
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline

from annealearn import (
    AnnealClassifier,
    AnnealRegressor,
    Graph,
    Simulator,
    TableModel,
    Tiles,
    load,
    save,
)
from annealearn.models import stages
from annealearn.models.settings import configure
from annealearn.studies import ablations
from annealearn.training.evidence import weigh_kernels


def small(kind=AnnealRegressor, **settings):
    return kind(Tiles(n_tiles=16, projection="adaptive"), **settings)


def trend(rows=300):
    random, day = np.random.default_rng(0), np.arange(rows)
    X = np.c_[day, np.sin(day / 7), random.normal(size=rows)]
    return X, 0.05 * day + X[:, 1] + 0.1 * random.normal(size=rows)


def test_noise_columns_are_found_and_do_little_harm():
    X, y = datasets.make_friedman1(1000, 105, noise=1, random_state=3)
    model = AnnealRegressor().fit(X[:750], y[:750])
    assert model.score(X[750:], y[750:]) > 0.88
    assert set(model.feature_importances_.argsort()[-5:]) == set(range(5))
    assert model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "stand_in",
    [configure, ablations.uncoupled, ablations.classical_twin, lambda x: ablations.thermal(x, 1)],
)
def test_a_trend_goes_on_beyond_the_training_rows(stand_in):
    X, y = trend()
    model = stand_in(small()).fit(X[:200], y[:200])
    line = LinearRegression().fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > line.score(X[200:], y[200:]) - 0.02
    assert model.linear_share_ > 0.9


def test_the_anneal_makes_the_nonlinear_part():
    X = np.random.default_rng(0).normal(size=(400, 3))
    model = small().fit(X[:300], (y := X[:, 0] * X[:, 1])[:300])
    assert model.score(X[300:], y[300:]) > 0.9
    assert model.linear_share_ < 0.05


def test_importances_are_the_squared_slopes_of_a_linear_target():
    X = np.random.default_rng(0).normal(size=(400, 4))
    model = small().fit(X * [1, 1000, 1, 0], X @ [1, 2, 0, 0])
    np.testing.assert_allclose(model.feature_importances_, [0.2, 0.8, 0, 0], atol=0.04)


def test_the_evidence_recovers_known_variances():
    random = np.random.default_rng(0)
    parts = random.normal(size=(2, 300, 40)) / 40**0.5
    targets = 2 * parts[0] @ random.normal(size=(40, 20)) + 0.5 * random.normal(size=(300, 20))
    kernels = (parts @ parts.swapaxes(1, 2)).astype(np.float32)
    found = weigh_kernels(kernels, np.ones(300), targets, np.ones(3))
    np.testing.assert_allclose(found.weights, [4, 0, 0.25], rtol=0.15, atol=0.02)


@pytest.mark.parametrize("repeats", [1, 4])
def test_nothing_is_learned_from_random_labels(repeats):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(700, 8)), random.integers(2, size=700)
    model = AnnealClassifier().fit(X[:150].repeat(repeats, 0), y[:150].repeat(repeats))
    assert model.predict_proba(X[150:]).max(axis=1).mean() < 0.65
    model = AnnealRegressor().fit(X[:150].repeat(repeats, 0), 1.0 * y[:150].repeat(repeats))
    assert model.score(X[150:], y[150:]) > -0.1


def test_threads_do_not_change_the_model():
    X, y = datasets.make_friedman1(200, random_state=0)
    one, two = (small(annealer=Simulator(n_jobs=n), shots=100, random_state=0) for n in (1, 2))
    np.testing.assert_array_equal(one.fit(X, y).predict(X), two.fit(X, y).predict(X))


def test_terms_stay_within_gamma_and_the_offset():
    X, y = trend()
    encoder = Tiles(
        Graph.pegasus_cell(), 16, projection="adaptive", gamma=0.8, offset=0.2, fields=False
    )
    problems = stages.trained_encoder(AnnealRegressor(encoder), X, y).problems(X * 100)
    assert 0.5 < abs(problems.terms).max() <= 1
    assert not problems.fields.any()


@pytest.mark.parametrize(
    "settings",
    [
        {"observables": ["local", "sqrt"], "annealer__time": [1, 3]},
        {"observables": lambda p: p[:, :8]},
        {"encoder__n_components": 3, "encoder__whiten": 0.5},
        {"encoder__standardize": False},
        {"encoder__graph": Graph.chain(3), "annealer__dephasing": 0.1},
        {"scaling": None},
        {"readout": LinearRegression(), "encoder__graph": Graph.chain(1), "observables": "z"},
    ],
)
def test_it_adapts_with_other_parts(settings):
    X, y = trend(120)
    model = small().set_params(**settings).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.95
    assert model.features_.get_feature_names_out()[-1] == "column2"


def test_a_saved_table_model_keeps_what_it_learned(tmp_path):
    X, y = trend()
    table = pd.DataFrame(
        {"day": X[:, 0] + 0.5, "soil": ["clay", "sand", "peat"] * 100, "empty": None}
    )
    model = TableModel(small()).fit(table, y)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(table), model.predict(table))
    assert loaded.feature_importances_[0] > 0.9
    assert loaded.feature_importances_[2] == 0


@pytest.mark.parametrize("wrap", [lambda x: x, TableModel])
def test_groups_and_weights_are_routed(wrap):
    X, y = trend(60)
    X, given = (
        pd.DataFrame(X + 0.5),
        {"groups": np.arange(60) // 6, "sample_weight": 1 + np.arange(60) % 3},
    )
    train, test = next(GroupKFold(2).split(X, groups=given["groups"]))
    direct = wrap(small()).fit(X.iloc[train], y[train], **{k: x[train] for k, x in given.items()})
    with sklearn.config_context(enable_metadata_routing=True):
        model = wrap(small()).set_fit_request(groups=True, sample_weight=True)
        model.set_score_request(sample_weight=False)
        found = cross_validate(model, X, y, cv=GroupKFold(2), params=given)
        piped = make_pipeline(model).fit(
            X.iloc[train], y[train], **{k: x[train] for k, x in given.items()}
        )
    assert found["test_score"][0] == direct.score(X.iloc[test], y[test])
    np.testing.assert_array_equal(piped.predict(X), direct.predict(X))


def test_many_rows_get_fewer_tiles():
    X, encoder = np.random.default_rng(0).normal(size=(3001, 2)), Tiles(n_tiles=None)
    assert encoder.fit(X[:50]).problems_per_row == 64
    encoder.projection = "adaptive"
    assert [encoder.fit(rows).problems_per_row for rows in (X[1:], X)] == [128, 64]
