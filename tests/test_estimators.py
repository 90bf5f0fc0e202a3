import pickle
import tempfile

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from annealearn import AnnealClassifier, AnnealFeatures, AnnealRegressor, TableModel, Tiles, presets
from annealearn.models import RidgeClassifierReadout, RidgeRegressorReadout, SoftmaxReadout
from annealearn.models.settings import configure


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        AnnealFeatures(),
        pytest.param(AnnealClassifier(), marks=pytest.mark.slow),
        pytest.param(AnnealRegressor(), marks=pytest.mark.slow),
        presets.paper_mnist(4, shots=10_000),
        AnnealRegressor(Tiles(n_tiles=8)),
    ],
    ids=["features", "classifier", "regressor", "paper", "plain regressor"],
)
def test_scikit_learn_checks(estimator):
    reason = "the encoder and the scaler count all rows alike, whatever their weights"
    expected = {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}
    results = check_estimator(estimator, expected_failed_checks=expected)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("readout", [SoftmaxReadout, RidgeClassifierReadout, RidgeRegressorReadout])
def test_scikit_learn_checks_of_readouts(readout):
    reason = "batches and left-out rows differ when a row is repeated in place of being weighted"
    expected = {"check_sample_weight_equivalence_on_dense_data": reason}
    results = check_estimator(readout(), expected_failed_checks=expected)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_grid_search_in_workers_with_a_frame_and_string_labels():
    iris = datasets.load_iris(as_frame=True)
    X, y = iris.data, iris.target_names[iris.target]
    grid = {"annealclassifier__annealer__time": [0, 2], "annealclassifier__encoder__n_tiles": [4]}
    search = GridSearchCV(make_pipeline(StandardScaler(), AnnealClassifier()), grid, cv=3, n_jobs=2)
    assert search.fit(X, y).best_params_["annealclassifier__annealer__time"] == 2
    assert (pickle.loads(pickle.dumps(search)).predict(X) == y).mean() > 0.95


def test_frames_in_and_out(digits):
    frame = pd.DataFrame(digits[0]).add_prefix("pixel")
    features = AnnealFeatures(Tiles(n_tiles=2)).set_output(transform="pandas").fit(frame)
    assert features.transform(frame).columns[-1] == "tile1_sqrt_p_111111"
    with pytest.raises(ValueError, match="same order"):
        features.transform(frame.iloc[:, ::-1])


def test_a_table_model_reads_values_not_dtypes():
    X, y = datasets.load_iris(return_X_y=True)
    table = (
        pd.DataFrame(X)
        .astype(object)
        .assign(code=pd.Categorical(y % 2), word=["Red", "red", "Blue"] * 50)
    )
    model = TableModel(AnnealClassifier(Tiles(n_tiles=4))).fit(table, y)
    assert model.columns_.categories_ == {"code": ["0", "1"], "word": ["Blue", "Red"]}
    assert not model.columns_.unseen(table.assign(code=y % 2.0))


def test_any_estimator_can_be_the_readout(digits):
    X_train, X_test, y_train, y_test = digits
    model = AnnealClassifier(Tiles(n_tiles=8), readout=LogisticRegression()).fit(X_train, y_train)
    assert model.score(X_test, y_test) > 0.8
    assert model.predict_proba(X_test).shape == (100, 10)
    assert not hasattr(AnnealClassifier(readout=LinearSVC()), "predict_proba")
    nearest = AnnealRegressor(Tiles(n_tiles=2), readout=KNeighborsRegressor(1))
    assert nearest.fit(X_train, y_train).training_score_ == 1


def test_several_outputs_in_different_units(rng):
    X = rng.uniform(-1, 1, (400, 3))
    Y = np.c_[1e6 * np.sin(3 * X[:, 0]), 1e-6 * X[:, 1] * X[:, 2]]
    assert AnnealRegressor().fit(X[:300], Y[:300]).score(X[300:], Y[300:]) > 0.99


@pytest.mark.parametrize(
    "load", [datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer]
)
def test_defaults_keep_up_with_an_rbf_machine(load):
    X, y = load(return_X_y=True)
    rival = cross_val_score(make_pipeline(StandardScaler(), SVC()), X, y).mean()
    assert cross_val_score(AnnealClassifier(), X, y).mean() > rival - 0.02


def test_defaults_on_few_rows_of_many_columns():
    X, y = datasets.make_blobs(250, 2000, cluster_std=12, random_state=0)
    assert AnnealClassifier().fit(X[:50], y[:50]).score(X[50:], y[50:]) > 0.95


@pytest.mark.parametrize(
    "model", [presets.paper_mnist(7, random_state=0), AnnealClassifier(Tiles(n_tiles=3))]
)
def test_a_fit_through_a_file_equals_one_in_memory(digits, model, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    fits = [configure(model, memory_gb=gb).fit(digits[0], digits[2]) for gb in (1, 0)]
    assert np.array_equal(fits[0].readout_.coef_, fits[1].readout_.coef_)
    assert not list(tmp_path.iterdir())


def test_a_job_beyond_memory_and_disk_is_refused_at_once(rng):
    with pytest.raises(MemoryError, match="a ridge readout on 1,000,000 rows"):
        AnnealRegressor(Tiles(n_tiles=20_000)).fit(np.zeros((10**6, 1)), np.zeros(10**6))
    with pytest.raises(MemoryError, match=r"26,843.5 GB.*free disk"):
        presets.paper_mnist(26).fit(rng.normal(size=(100_000, 2)), np.arange(100_000) % 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shots": 0}, "shots must be a whole number"),
        ({"time": -1}, "time must be"),
        ({"time": 1e9}, "the limit is"),
        ({"qubits": 40}, "40 qubits"),
        ({"gamma": np.nan}, "gamma must be"),
        ({"epochs": 0}, "epochs must be"),
        ({"observables": "xx"}, "observables must be"),
        ({"readout": RidgeRegressorReadout()}, "cannot be the readout"),
    ],
)
def test_bad_settings(digits, settings, message):
    with pytest.raises(ValueError, match=message):
        configure(presets.paper_mnist(4), **settings).fit(digits[0], digits[2])
