"""Adapting a model's encoder: on which rows, and through which annealer."""

from dataclasses import replace

import numpy as np

from annealearn.aliases import Array
from annealearn.annealers.simulator import Simulator
from annealearn.features.pipeline import Pipeline
from annealearn.ising.requests import Refusal
from annealearn.ising.schedule import schedule_or_linear
from annealearn.readouts.twins import twin_groups
from annealearn.training.adaptation import LEAST_ROWS, Sample, adapt_encoder, rows_to_sample
from annealearn.training.network import check_differentiable

_TOL, _MOST_RADIANS = 1e-2, 1000


def adapt(
    pipeline: Pipeline,
    X: Array,
    y: Array,
    classifies: bool,
    weights: Array | None,
    groups: Array | None,
) -> None:
    """In place. With too few rows, or no gradients at all, the tiles stay as they were drawn."""
    weights = np.ones(len(X)) if weights is None else weights
    strata = np.unique(y, return_inverse=True)[1] if classifies else np.zeros(len(X), np.int64)
    chosen = rows_to_sample(strata, weights, pipeline.size)
    if chosen.size < LEAST_ROWS or (stand_in := _differentiable(pipeline)) is None:
        return
    if classifies:
        targets = np.equal.outer(strata[chosen], np.unique(strata[chosen])).astype(np.float64)
    else:  # each output has an equal say, whatever its unit
        targets = np.asarray(y[chosen], np.float64).reshape(chosen.size, -1)
        targets = targets / np.where(np.ptp(targets, axis=0) > 0, targets.std(axis=0), 1)
    if not np.ptp(targets, axis=0).any():
        return
    targets = (targets - targets.mean(axis=0)) / np.sqrt(targets.var(axis=0).mean())
    rows, classes = X[chosen], strata[chosen] if classifies else None
    together = twin_groups(rows, None, classes) if groups is None else groups[chosen]
    sample = Sample(rows, targets, weights[chosen] / weights[chosen].mean(), together)
    adapt_encoder(stand_in, pipeline.encoder.adaptable(X), sample)


def _differentiable(pipeline: Pipeline) -> Pipeline | None:
    """The default simulator stands in for an annealer that is slow or has no gradients, and
    "local" for observables that have none.
    """
    try:
        annealer = pipeline.annealer.for_training(_TOL)
        driver = schedule_or_linear(getattr(annealer, "schedule", None)).areas[0]
        if max(annealer.times()) * driver > _MOST_RADIANS:
            raise Refusal("too long to simulate for every trial")
    except Refusal:
        annealer = Simulator(tol=_TOL)
    for wanted in (pipeline.wanted, "local"):
        try:
            check_differentiable(
                found := replace(pipeline, annealer=annealer, wanted=wanted), annealer
            )
        except Refusal:
            continue
        return found
    return None
