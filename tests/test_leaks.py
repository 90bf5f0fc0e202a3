"""Repeats, groups and time order must flatter neither a model nor its score."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, make_blobs, make_classification
from sklearn.model_selection import train_test_split

from annealearn import (
    AnnealClassifier,
    AnnealFeatures,
    AnnealRegressor,
    Simulator,
    TableModel,
    Tiles,
    compare,
    load,
    load_dataset,
    save,
    sweep,
)
from annealearn.datasets.dataset import Dataset

SMALL = Tiles(n_tiles=16)


@pytest.mark.parametrize(("copies", "jitter"), [(2, 0), (4, 0), (2, 1e-6), (3, 0.1)])
def test_repeated_rows_leave_the_penalty_alone(rng, copies, jitter):
    a, b, c, d = train_test_split(*load_diabetes(return_X_y=True), random_state=0)
    X = np.tile(a, (copies, 1))
    X += jitter * a.std(axis=0) * rng.normal(size=X.shape)
    repeated = AnnealRegressor(SMALL).fit(X, np.tile(c, copies)).score(b, d)
    assert repeated == pytest.approx(AnnealRegressor(SMALL).fit(a, c).score(b, d), abs=0.03)


def test_repeated_rows_add_no_confidence():
    X, y = make_classification(900, 8, n_informative=4, flip_y=0.3, random_state=0)
    once, twice = (
        AnnealClassifier(SMALL)
        .fit(np.tile(X[:300], (k, 1)), np.tile(y[:300], k))
        .predict_proba(X[300:])
        for k in (1, 2)
    )
    assert twice.max(axis=1).mean() == pytest.approx(once.max(axis=1).mean(), abs=0.01)


def panel(rng, subjects=60):
    """Each subject's rows lie loosely together and share a label that nothing predicts."""
    who = np.arange(subjects).repeat(8)
    X = rng.normal(size=(subjects, 10))[who] + 0.6 * rng.normal(size=(who.size, 10))
    return pd.DataFrame(X).add_prefix("x"), rng.normal(size=subjects)[who], who


def test_groups_keep_a_model_from_learning_subjects_by_heart(rng):
    X, y, who = panel(rng, 120)
    model = TableModel(AnnealRegressor(SMALL))
    scores = [
        model.fit(X[:480], y[:480], groups=g).score(X[480:], y[480:]) for g in (None, who[:480])
    ]
    assert scores[1] > max(scores[0] + 0.1, -0.15)
    with pytest.raises(ValueError, match="one label for each of 960 rows"):
        model.fit(X, y, groups=who[1:])


def test_rows_without_weight_do_not_count(rng):
    X = rng.uniform(-1, 1, (400, 2))
    y = np.where(np.arange(400) % 2, X[:, 0], 9)
    model = AnnealRegressor(SMALL).fit(X, y, sample_weight=np.arange(400) % 2)
    assert model.score(X, X[:, 0]) > 0.999


@pytest.mark.parametrize("jitter", [0, 1e-9])
def test_rows_that_recur_by_chance_are_still_learned(rng, jitter):
    bits = rng.integers(2, size=(800, 6))
    X, y = bits + jitter * rng.normal(size=bits.shape), bits.sum(axis=1) % 2
    assert AnnealClassifier().fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.99


@pytest.mark.parametrize(
    "noise", [{"shots": 100}, {"annealer": Simulator(disorder=0.3, realisations=1)}]
)
def test_noise_is_no_fingerprint(rng, noise, tmp_path):
    X = rng.integers(2, size=(600, 5)).astype(float)
    y, blind = X.sum(axis=1) % 2, Tiles(n_tiles=8, gamma=0)
    features = AnnealFeatures(blind, **noise)
    trained = features.fit_transform(X)
    save(features, tmp_path / "model")
    later = load(tmp_path / "model").transform(X)
    assert len(np.unique(np.r_[trained, later], axis=0)) == 600 + 32
    assert np.array_equal(features.transform(X[[7]])[0], later[7])
    assert sweep(AnnealClassifier(blind, **noise), (X, y), {})["test_score"].item() < 0.7


def walks(rng, spelling="%Y-%m-%d"):
    table = pd.DataFrame(rng.normal(size=(400, 4)).cumsum(axis=0), columns=[*"abc", "target"])
    return table.assign(
        step=rng.random(400) + np.arange(400),
        when=pd.date_range("2020", periods=400).strftime(spelling),
    )


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%b %d, %Y"]
)
@pytest.mark.parametrize("options", [{}, {"ignore": ["when"]}, {"split": "step"}])
def test_the_latest_rows_are_held_out(rng, tmp_path, spelling, options):
    walks(rng, spelling).sample(frac=1, random_state=0).to_csv(tmp_path / "x.csv", index=False)
    X_train, X_test, _, _ = load_dataset(tmp_path / "x.csv", **options).split()
    assert X_train["step"].astype(int).tolist() == list(range(300))
    assert X_test["step"].astype(int).tolist() == list(range(300, 400))


def test_typed_dates_and_numbers_named_as_times(rng, tmp_path):
    table = walks(rng)[::-1]
    table.assign(when=pd.to_datetime(table["when"], utc=True)).to_parquet(tmp_path / "a.parquet")
    table.assign(when=pd.to_datetime(table["when"])).to_excel(tmp_path / "b.xlsx", index=False)
    table.drop(columns="when").assign(Timestamp=table["step"] * 60).to_csv(tmp_path / "c.csv")
    for path in tmp_path.iterdir():
        assert load_dataset(path).split()[1]["step"].min() > 300


def test_dates_that_could_be_read_two_ways(tmp_path):
    dates = [f"{day:02}/{month:02}/2026" for month in range(1, 5) for day in range(1, 6)]
    pd.DataFrame({"day": dates, "x": np.sqrt(range(20)), "target": [0, 1] * 10}).to_csv(
        tmp_path / "x.csv"
    )
    with pytest.raises(ValueError, match="the day or the month"):
        load_dataset(tmp_path / "x.csv").split()
    assert load_dataset(tmp_path / "x.csv", split="order").split()[1].index.tolist() == [
        *range(15, 20)
    ]


def test_random_walks_are_not_predicted(rng, tmp_path, cli):
    walks(rng).drop(columns="step").to_csv(path := tmp_path / "x.csv", index=False)
    honest, shuffled = (
        json.loads(cli("train", path, "--tiles", 8, "--json", *how).out)
        for how in ([], ["--split", "random"])
    )
    assert honest["held_out"] == "the latest rows by 'when'"
    assert honest["test_r2"] < 0.1 < 0.6 < shuffled["test_r2"]
    result = compare(path, AnnealRegressor(Tiles(n_tiles=1)), splits=4)
    assert result.held_out == "the latest rows by 'when', in 4 blocks"
    assert result.table["score"].max() < 0.3


@pytest.mark.parametrize(
    ("make", "are_copies"),
    [
        (lambda rng: np.tile(rng.normal(size=(200, 5)), (2, 1)), True),
        (lambda rng: np.tile(rng.normal(size=(200, 1)), (2, 1)), True),
        (lambda rng: np.tile(rng.integers(2, size=(200, 20)), (2, 1)), True),
        (lambda rng: rng.integers(2, size=(400, 6)), False),
        (lambda rng: np.eye(3)[rng.integers(3, size=(400, 4))].reshape(400, -1), False),
    ],
)
def test_copies_stay_on_one_side_unless_they_are_chance(rng, make, are_copies):
    X_train, X_test, _, _ = Dataset(make(rng), rng.normal(size=400), task="regression").split()
    assert len(X_test) == pytest.approx(100, abs=2)
    assert set(map(tuple, X_train)).isdisjoint(map(tuple, X_test)) == are_copies


def test_groups_stay_on_one_side(rng, tmp_path):
    X, y, who = panel(rng)
    X.assign(subject=who, target=y).to_csv(tmp_path / "x.csv", index=False)
    parts = load_dataset(tmp_path / "x.csv", group="Subject").parts()
    assert "subject" not in parts.X_test
    assert (len(set(parts.groups)), len(parts.y_test)) == (45, 120)
    assert set(parts.training.y).isdisjoint(parts.y_test)


@pytest.mark.slow
def test_only_new_test_rows_are_scored(rng, tmp_path, cli):
    table = pd.DataFrame(rng.normal(size=(160, 3))).add_prefix("x").assign(target=["p", "q"] * 80)
    table[:100].to_csv(tmp_path / "a.csv", index=False)
    table[70:].to_csv(tmp_path / "b.csv", index=False)
    options = [tmp_path / "a.csv", "--test", tmp_path / "b.csv", "--tiles", 1, "--json"]
    printed = cli("train", *options)
    assert "30 of the 90 test rows are copies" in printed.err
    assert json.loads(printed.out)["test_rows"] == 60
    result = json.loads(cli("compare", *options).out)
    assert (result["rows"], result["held_out"]) == (160, "the test part, in 10 blocks")
    assert result["verdict"].startswith("There is no winner")


@pytest.mark.parametrize(("centres", "spread"), [(20, 0.5), (40, 0.3)])
def test_clusters_are_no_twins(centres, spread):
    X, cluster = make_blobs(600, 6, centers=centres, cluster_std=spread, random_state=0)
    assert (
        AnnealClassifier().fit(X[:450], cluster[:450] % 2).score(X[450:], cluster[450:] % 2) > 0.97
    )


@pytest.mark.parametrize(("rows", "columns", "levels"), [(100, 4, 5), (300, 3, 10)])
def test_doubled_discrete_rows_stay_on_one_side(rng, rows, columns, levels):
    X = np.tile(rng.integers(levels, size=(rows, columns)), (2, 1))
    train, test, *_ = Dataset(X, np.tile(rng.integers(2, size=rows), 2)).split()
    assert not {*map(tuple, train)} & {*map(tuple, test)}
