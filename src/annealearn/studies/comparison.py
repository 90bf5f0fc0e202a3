"""Does the anneal help on this data?"""

import warnings
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from annealearn import checks, progress
from annealearn.aliases import Array
from annealearn.compute.threads import thread_count
from annealearn.io.datasets import Dataset, split_rows
from annealearn.models.estimators import AnnealModel
from annealearn.models.settings import configure
from annealearn.studies.data import Data, as_dataset, default_model, numeric
from annealearn.studies.rivals import GUESS, candidates

_LEAST_ROWS = 20
_VALIDATION_ROWS = 300  # small data is split again and again until about this many are held out


@dataclass(frozen=True, eq=False)
class Comparison:
    """
    Attributes
    ----------
    table : DataFrame
        For each method: its mean test `score`; the anneal's mean paired `difference` over it, from
        `low` to `high`; and the `fit_seconds` of its chosen setting. With 95% confidence all the
        intervals hold at once.
    scores : DataFrame
        Splits by methods.
    verdict : str
    metric : "accuracy" or "r2"
    rows : int
        How many rows of the data were used.
    """

    table: pd.DataFrame
    scores: pd.DataFrame
    verdict: str
    metric: str
    rows: int

    def plot(self) -> Any:
        """A Matplotlib figure of the differences."""
        from annealearn.studies.plots import plot_comparison

        return plot_comparison(self)

    def __str__(self) -> str:
        scale, form = (100, "{:.1f}") if self.metric == "accuracy" else (1, "{:.3f}")
        signed = form.replace(":", ":+")
        lines = [f"{'':24}{self.metric:>9}  {'anneal minus it (95%)':30}{'fit (s)':>8}"]
        for method, row in self.table.iterrows():
            span = (scale * row[["difference", "low", "high"]]).tolist()
            against = "" if method == "anneal" else f"{signed} ({signed} to {signed})".format(*span)
            score = form.format(scale * row["score"])
            lines.append(f"{method:24}{score:>9}  {against:30}{row['fit_seconds']:8.2f}")
        return "\n".join([*lines, "", self.verdict])


def compare(
    data: Data,
    model: AnnealModel | None = None,
    *,
    splits: int = 10,
    test_size: float = 0.25,
    max_rows: int = 2000,
    seed: int = 0,
    n_jobs: int | None = -1,
) -> Comparison:
    """Race a simulated model against classical models and its own ablations, on the same splits.

    In each split, every method picks the best of six settings on part of the training rows.

    Parameters
    ----------
    data : name, path, Dataset or (X, y)
        A test part of its own is left untouched.
    model : AnnealClassifier or AnnealRegressor, optional
    max_rows : int
        Larger data is sampled down to this, since each method is fitted 70 times or more.
    n_jobs : int
        Processes; -1 is one for each core. Each fit gets one thread.
    """
    dataset = _sampled(
        as_dataset(data, model), checks.whole("max_rows", max_rows, _LEAST_ROWS), seed
    )
    model = model or default_model(dataset)
    if not model.part("annealer").has_exact_distributions:
        raise ValueError("compare fits hundreds of models, so it runs on the simulator only")
    seeds = range(seed, seed + checks.whole("splits", splits, least=2))
    # The fits are small, so whole splits in processes beat threads within each.
    workers = Parallel(min(thread_count(n_jobs), splits), return_as="generator")
    results = []
    with progress.task("Comparing", splits) as done:
        for result in workers(
            delayed(_race_all)(model, dataset, test_size, each) for each in seeds
        ):
            results.append(result)
            done(1)
    by_split, seconds = (
        pd.DataFrame([result.loc[row] for result in results]).reset_index(drop=True)
        for row in (0, 1)
    )
    _, _, y_train, y_test = dataset.split(seed, test_size)
    metric = "accuracy" if dataset.task == "classification" else "r2"
    resolution = 1 / len(y_test) if metric == "accuracy" else 0

    def against_all(method: str) -> pd.DataFrame:
        return _differences(by_split, method, len(y_test) / len(y_train), resolution)

    table = against_all("anneal").assign(fit_seconds=seconds.mean())
    anyone_learns = bool((against_all(GUESS)["high"] < 0).any())
    return Comparison(table, by_split, _verdict(table, anyone_learns), metric, len(dataset.y))


def _sampled(data: Dataset, most: int, seed: int) -> Dataset:
    if len(data.y) < _LEAST_ROWS or data.y.ndim > 1:
        raise ValueError(f"compare needs one target and at least {_LEAST_ROWS} rows")
    rows = np.sort(np.random.RandomState(seed).permutation(len(data.y))[:most])
    X = getattr(data.X, "iloc", data.X)[rows]
    return replace(data, X=X, y=data.y[rows], X_test=None, y_test=None)


def _race_all(model: AnnealModel, data: Dataset, test_size: float, seed: int) -> pd.DataFrame:
    """For one split: a column for each method, with its score and its seconds."""
    split = numeric(data.split(seed, test_size))
    methods = candidates(configure(model, random_state=seed, n_jobs=1), split[0])
    with threadpool_limits(1):
        return pd.DataFrame({name: _race(each, split, data.task) for name, each in methods.items()})


def _race(settings: list[Any], split: tuple[Array, ...], task: str) -> tuple[float, float]:
    """The test score and the fitting time of the setting that does best on validation rows."""
    X_train, X_test, y_train, y_test = split
    validation = np.zeros(len(settings))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for k in range(min(-(-4 * _VALIDATION_ROWS // len(y_train)), 4)):
            inner, held = split_rows(y_train, task, 0.25, k)
            for place, setting in enumerate(settings):
                fitted = clone(setting).fit(X_train[inner], y_train[inner])
                validation[place] += fitted.score(X_train[held], y_train[held])
        start = perf_counter()
        best = clone(settings[int(validation.round(9).argmax())]).fit(X_train, y_train)
        seconds = perf_counter() - start
    return float(best.score(X_test, y_test)), seconds


def _differences(
    scores: pd.DataFrame, method: str, test_over_train: float, resolution: float
) -> pd.DataFrame:
    """Nadeau and Bengio's corrected intervals (2003), widened to hold jointly (Bonferroni)."""
    splits, differences = len(scores), -scores.sub(scores[method], axis=0)
    # Scores that move in whole test rows can agree by luck, so allow for their rounding.
    variance = differences.var().clip(lower=resolution**2 / 6)
    quantile = stats.t.ppf(1 - 0.025 / (scores.shape[1] - 1), splits - 1)
    reach = quantile * np.sqrt(variance * (1 / splits + test_over_train))
    reach[method], mean = 0, differences.mean()
    columns = {
        "score": scores.mean(),
        "difference": mean,
        "low": mean - reach,
        "high": mean + reach,
    }
    return pd.DataFrame(columns).rename_axis("method")


def _verdict(table: pd.DataFrame, anyone_learns: bool) -> str:
    rivals = table.drop(["anneal", GUESS]).sort_values("score", ascending=False)
    better, level = rivals.index[rivals["high"] < 0], rivals.index[rivals["low"] <= 0]
    if not anyone_learns:
        return "There is no winner: no model does measurably better than guessing."
    if len(better):
        return f"The anneal does not help here: the {better[0]} model does measurably better."
    if len(level):
        return f"The anneal shows no measurable gain here: it is level with the {level[0]} model."
    return (
        "The anneal helps here: it does measurably better than every classical model and ablation."
    )
