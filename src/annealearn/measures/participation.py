"""Participation ratios over a data set."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from annealearn import checks, progress
from annealearn.aliases import Array, Floats
from annealearn.annealers.base import Annealer, Job
from annealearn.ising.requests import Request
from annealearn.ising.results import Result
from annealearn.measures.ratio import participation_ratio
from annealearn.models.table_model import job_of, pipeline_of

_MOST_QUBITS_AVERAGED = 16  # unless the model works with whole distributions anyway


@dataclass(frozen=True, eq=False)
class Participation:
    """What `participation` returns. Over several tiles, patches or times, each is the mean over those.

    Attributes
    ----------
    per_row : (rows,)
    mean : float
        The paper's APR: how many outcomes one row uses.
    of_mean : float
        The ratio of the mean distribution: how many outcomes the whole data set uses. NaN where a
        model of over 16 qubits never forms a distribution.
    log_per_qubit : float
        The mean of ln(ratio) / qubits, which stays finite where the ratio overflows.

    Examples
    --------
    >>> found = participation([[1, 0], [0, 1]])
    >>> found.mean, found.of_mean
    (1.0, 2.0)
    """

    per_row: Floats
    mean: float
    of_mean: float
    log_per_qubit: float


def participation(source: Any, X: ArrayLike | None = None) -> Participation:
    """Participation ratios of distributions, or of a fitted model on some rows.

    Parameters
    ----------
    source : (rows, outcomes) of probabilities or counts, or a fitted model
        A simulated model's ratios are exact, whatever its shots. Any other's are estimated from
        its reads, and are infinite where no read recurs.
    X : (rows, columns)
        For a model.

    Returns
    -------
    Participation

    Examples
    --------
    >>> from annealearn import AnnealFeatures
    >>> model = AnnealFeatures().fit([[0], [1], [3]])
    >>> 1 < participation(model, [[2]]).mean < 64
    True
    """
    if X is not None:
        return participation_in(pipeline_of(source).annealer, job_of(source, X, "diagnosis"))
    if hasattr(source, "get_params"):
        raise TypeError("a model's participation ratios need rows: participation(model, X)")
    p = checks.finite_array("probabilities", source)
    if p.ndim != 2 or not len(p):
        raise ValueError(f"expected (rows, outcomes), got shape {p.shape}")
    ratios = participation_ratio(p)
    are_counts = p.sum(axis=1).min() > 1.5
    of_mean = participation_ratio(p.sum(axis=0) if are_counts else p.mean(axis=0))
    logarithm = np.log(ratios).mean() / max(np.log2(p.shape[1]), 1)
    return Participation(ratios, float(ratios.mean()), float(of_mean), float(logarithm))


def participation_in(annealer: Annealer, job: Job) -> Participation:
    is_dense = job.request.is_dense or job.graph.n_qubits <= _MOST_QUBITS_AVERAGED
    shots = None if annealer.is_exact else job.request.shots
    request = Request(distribution=is_dense, shots=shots, squares=True)
    summarise = partial(_logs_and_sums, per_row=job.encoder.problems_per_row, is_dense=is_dense)
    ratios, logs, total = np.empty(len(job.rows)), np.empty(len(job.rows)), np.zeros(())
    with progress.task("Participation ratio", len(ratios)) as done, np.errstate(over="ignore"):
        for rows, (found, sums) in annealer.run(replace(job, request=request), summarise):
            ratios[rows], logs[rows] = np.exp(found).mean(axis=(0, 2)), found.mean(axis=(0, 2))
            total = total + sums
            done(found.shape[1])
        mean = float(ratios.mean())
    of_mean = participation_ratio(total / len(ratios)).mean() if is_dense else np.nan
    return Participation(ratios, mean, float(of_mean), float(logs.mean() / job.graph.n_qubits))


def _logs_and_sums(
    results: list[Result], rows: Array, per_row: int, is_dense: bool
) -> tuple[Floats, Floats]:
    """ln(ratio) as (times, rows, tiles), and if dense the distributions, summed over the rows."""
    logs = -np.array([x.log_squares().reshape(-1, per_row) for x in results])
    if not is_dense:
        return logs, np.zeros(())
    return logs, np.array(
        [x.distribution().reshape(logs.shape[1], per_row, -1).sum(axis=0) for x in results]
    )
