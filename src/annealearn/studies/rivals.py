"""The models that `compare` races, each with the same number of settings to choose from."""

from itertools import product
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from annealearn.aliases import Array
from annealearn.features.pipeline import Pipeline
from annealearn.ising.requests import Refusal
from annealearn.models import RidgeClassifierReadout, RidgeRegressorReadout, stages
from annealearn.models.defaults import part
from annealearn.models.estimators import AnnealModel
from annealearn.models.settings import configure, setting
from annealearn.studies import ablations
from annealearn.studies.baselines import logistic

GUESS = "guessing"


def candidates(
    model: AnnealModel, X: Array, y: Array
) -> tuple[dict[str, list[Any]], dict[str, str]]:
    """Up to six settings of each method, its most usual first, and why any ablation is left out.

    `X` and `y` give only sizes and units.
    """
    model, classifies = configure(model), is_classifier(model)
    model.encoder = part(model, "encoder").for_shots(model.shots)
    gamma, time = setting(model.encoder, "gamma"), setting(model.annealer, "time")
    # A part of the user's own may lack either setting.
    strengths = [configure(model, gamma=gamma * x) for x in (1, 0.5, 2)] if gamma else [model]
    anneals = strengths + [
        configure(x, time=np.multiply(time, 0.5).tolist()) for x in strengths if time
    ]
    pipeline = stages.join_pipeline(model, stages.fit_encoder(model, X, y))
    stand_ins = {
        "uncoupled qubits": [ablations.uncoupled(each) for each in anneals],
        "thermal distribution": [ablations.thermal(model, b) for b in (1, 0.5, 2, 0.25, 4, 0.1)],
        "classical nonlinearity": [
            ablations.classical_twin(each, bias * (gamma or 1))
            for bias, each in product((0.3, 1), strengths)
        ],
    }
    if model.encoder.adapts:  # each then chooses its own strengths, in one fit
        anneals, stand_ins = anneals[:1], {name: each[:1] for name, each in stand_ins.items()}
    if model.training is not None:  # a trained encoder is a small network, so its twin is one
        del stand_ins["classical nonlinearity"]
    left_out = {}
    for name, (first, *_) in stand_ins.items():
        try:
            stages.join_pipeline(first, stages.fit_encoder(first, X, y))
        except Refusal as refusal:
            left_out[name] = str(refusal)
    methods = {
        "anneal": anneals,
        **_classical(classifies, X, pipeline.size),
        **{name: settings for name, settings in stand_ins.items() if name not in left_out},
        **({"trained network": networks(pipeline, X, y, classifies)} if model.training else {}),
        GUESS: [DummyClassifier() if classifies else DummyRegressor()],
    }
    return methods, left_out


def networks(pipeline: Pipeline, X: Array, y: Array, classifies: bool) -> list[Any]:
    """One hidden layer on the same components, with as many weights as the encoder and the readout."""
    weights = pipeline.encoder.trainable(X).parameters
    outputs = np.unique(y).size if classifies else 1
    total = sum(each.size for each in weights) + (pipeline.size + 1) * outputs
    inputs = max(min(len(weights[0]), X.shape[1], len(X) // 2), 1)
    hidden = max(round((total - outputs) / (inputs + 1 + outputs)), 1)

    def network(alpha: float, rate: float) -> Any:
        settings = {"alpha": alpha, "learning_rate_init": rate, "max_iter": 100, "random_state": 0}
        last = (
            MLPClassifier([hidden], **settings)
            if classifies
            else TransformedTargetRegressor(
                MLPRegressor([hidden], **settings), transformer=StandardScaler()
            )
        )
        scaler = StandardScaler(with_std=not _shares_unit(X))
        return make_pipeline(scaler, PCA(inputs, random_state=0), StandardScaler(), last)

    return [network(alpha, rate) for rate, alpha in product((0.003, 0.02), (0.1, 0.003, 2))]


def _shares_unit(X: Array) -> bool:
    """Columns that share a range, as pixels do, are better left in their common unit."""
    ranges = np.ptp(X.astype(float), axis=0)
    return bool(X.shape[1] >= 16 and np.mean(ranges == ranges.max()) > 0.4)


def _classical(classifies: bool, X: Array, width: int) -> dict[str, list[Any]]:
    ranges, shares_unit = np.ptp(X.astype(float), axis=0), _shares_unit(X)

    def scaled(*steps: Any) -> Any:
        return make_pipeline(StandardScaler(with_std=not shares_unit), *steps)

    spread = float(X.var(axis=0).sum()) if shares_unit else np.count_nonzero(ranges)
    unit, scale = (spread or 1) / X.shape[1], 1 / (spread or 1)

    def linear(C: float) -> Any:
        return logistic(C / unit) if classifies else Ridge(unit / C)

    def machine(C: float, gamma: float) -> Any:
        if classifies:
            return SVC(C=C, gamma=gamma)
        return TransformedTargetRegressor(SVR(C=C, gamma=gamma), transformer=StandardScaler())

    boosting = HistGradientBoostingClassifier if classifies else HistGradientBoostingRegressor
    forest = ExtraTreesClassifier if classifies else ExtraTreesRegressor
    ridge = RidgeClassifierReadout if classifies else RidgeRegressorReadout
    leaf = int(np.clip(len(X) // 30, 2, 20))
    return {
        "linear": [scaled(linear(C)) for C in (1, 0.1, 10, 0.01, 100, 0.001)],
        "RBF machine": [scaled(machine(C, g * scale)) for g, C in product((1, 0.25), (1, 10, 100))],
        "gradient boosting": [
            boosting(learning_rate=rate, max_depth=depth, min_samples_leaf=leaf, random_state=0)
            for rate, depth in product((0.1, 0.3), (6, 3, 1))
        ],
        "extra trees": [
            forest(100, max_features=share, min_samples_leaf=least, random_state=0)
            for least, share in product((1, 4), (0.5, "sqrt", 1.0))
        ],
        "random Fourier features": [
            scaled(RBFSampler(gamma=g * scale, n_components=width, random_state=0), ridge())
            for g in (0.5, 1, 0.25, 2, 0.1, 0.03)
        ],
    }
