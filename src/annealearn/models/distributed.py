"""Fitting a ridge readout on a Dask cluster. The features never leave the workers.

Workers anneal blocks of rows and keep them. They then add up the scaler's moments and the ridge's
sums among themselves, one of them solves, and only the fitted parts come back.
"""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from annealearn import progress
from annealearn.aliases import Array, Floats, Singles
from annealearn.annealers.base import Job
from annealearn.annealers.cluster import Cluster, most_rows_out
from annealearn.compute.streams import Keys
from annealearn.compute.threads import row_slices
from annealearn.features.pipeline import Pipeline
from annealearn.features.scaler import Moments, Scaler
from annealearn.models.scoring import Fit, linear_share, misses, score_of
from annealearn.readouts.least_squares import left_out_rows, precision_for
from annealearn.readouts.ridge import Ridge
from annealearn.readouts.sums import Lesson, Sums

_BYTES_IN_A_BLOCK, _BLOCKS_IN_A_SUM = 2**26, 32


def fit_on_workers(
    cluster: Cluster, pipeline: Pipeline, readout: Ridge, X: Array, y: Array, lesson: Lesson
) -> Fit:
    job, rows = pipeline.job(X, "training"), len(X)
    size = min(
        _BYTES_IN_A_BLOCK // (4 * pipeline.size),
        most_rows_out(job),
        -(-rows // (4 * cluster.slots())),
    )
    stages = cluster.share(
        (replace(pipeline, annealer=pipeline.annealer.on_worker()), job.part(slice(0)))
    )
    slices = row_slices(rows, size)
    blocks = [
        cluster.submit(_features, stages, (part := job.part(x)).rows, part.row_keys) for x in slices
    ]
    with progress.task("Annealing", rows) as done:
        for some, block in zip(slices, blocks, strict=True):
            cluster.first_finished([block])
            done(some.stop - some.start)

    def total(function: Callable[..., Any], *shared: Any) -> Any:
        """Each task takes blocks that lie on one worker."""
        return cluster.tree(
            operator.add,
            [
                cluster.submit(
                    function, [slices[k] for k in together], [blocks[k] for k in together], *shared
                )
                for together in cluster.by_worker(blocks, _BLOCKS_IN_A_SUM)
            ],
        )

    with progress.task("Fitting the readout", 1):
        scaling, taught = cluster.submit(_scaling, stages, total(_moments)), cluster.share(lesson)
        sums = total(_sums, scaling, taught)
        solved = cluster.submit(_solved, cluster.share(readout), sums, taught, pipeline.direct)
        missed = total(_misses, scaling, solved, cluster.share(y))
        (scaler, _), (readout, share), missed = map(cluster.result, (scaling, solved, missed))
    fitted = replace(pipeline.with_draws_taken(job), scaler=scaler)
    return Fit(fitted, readout, score_of(readout, y, missed), share)


Scaling = tuple[Scaler | None, Singles]  # and the mean of the features that it gives


def _features(stages: tuple[Pipeline, Job], rows: Array, keys: Keys | None) -> Singles:
    chunks = stages[0].features(replace(stages[1], rows=rows, row_keys=keys))
    return np.concatenate([block for _, block in chunks])


def _moments(slices: list[slice], blocks: list[Singles]) -> Moments:
    moments = Moments(blocks[0].shape[1])
    for block in blocks:
        moments.add(block)
    return moments


def _scaling(stages: tuple[Pipeline, Job], moments: Moments) -> Scaling:
    scaler = stages[0].scaler_for(moments)
    return scaler, _scaled(moments.mean.astype(np.float32), scaler)


def _scaled(block: Singles, scaler: Scaler | None) -> Singles:
    return block if scaler is None else scaler.apply(block.copy())


def _sums(slices: list[slice], blocks: list[Singles], scaling: Scaling, lesson: Lesson) -> Sums:
    (targets, weights, groups), columns = lesson, blocks[0].shape[1]
    sums, left_out = (
        Sums.empty(scaling[1], targets.shape[1]),
        left_out_rows(groups, weights, columns),
    )
    mean, dtype = np.average(targets, axis=0, weights=weights), precision_for(len(targets), columns)
    for some, block in zip(slices, blocks, strict=True):
        sums.add(features := _scaled(block, scaling[0]), targets[some] - mean, weights[some], dtype)
        own = left_out[slice(*np.searchsorted(left_out, [some.start, some.stop]))]
        sums.left_out |= zip(own.tolist(), features[own - some.start], strict=True)
    return sums


def _solved(readout: Ridge, sums: Sums, lesson: Lesson, direct: int) -> tuple[Ridge, float]:
    readout.learn(sums, lesson)
    sample = np.array([sums.left_out[row] for row in sorted(sums.left_out)])
    return readout, linear_share(readout.scorer(), sample, direct)


def _misses(
    slices: list[slice],
    blocks: list[Singles],
    scaling: Scaling,
    solved: tuple[Ridge, float],
    y: Array,
) -> Floats:
    pairs = zip(slices, blocks, strict=True)
    return reduce(
        operator.add, (misses(solved[0], _scaled(x, scaling[0]), y[some]) for some, x in pairs)
    )
