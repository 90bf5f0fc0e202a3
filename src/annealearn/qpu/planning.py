"""Before a QPU job: what the chip looks like, and what the job will cost."""

from __future__ import annotations

from contextlib import closing
from os import PathLike, fspath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from annealearn.annealers.base import Job
from annealearn.annealers.dwave.annealer import DWaveAnnealer
from annealearn.annealers.dwave.campaign import Estimate
from annealearn.annealers.dwave.layouts import Layout
from annealearn.annealers.dwave.service import Account, Service
from annealearn.ising.devices import chip_named_in
from annealearn.ising.graph import Graph
from annealearn.models.stages import plan_pipeline


def jobs_of(
    model: Any, X_train: ArrayLike, *others: ArrayLike, y: ArrayLike | None = None
) -> tuple[DWaveAnnealer, list[Job]]:
    """What fitting on `X_train` and predicting each of the others would ask of the QPU."""
    if not isinstance(model.annealer, DWaveAnnealer):
        raise TypeError("the model's annealer must be a DWaveAnnealer; see DWaveAnnealer.replacing")
    pipeline = plan_pipeline(model, rows := check_array(X_train), y)
    pipeline = pipeline.with_draws_taken(training := pipeline.job(rows, "training"))
    return model.annealer, [training, *(pipeline.job(check_array(X)) for X in others)]


def estimate(
    model: Any,
    X_train: ArrayLike,
    *others: ArrayLike,
    y: ArrayLike | None = None,
    nominal: bool = False,
) -> Estimate:
    """The problems, reads and QPU seconds of a fit and some predictions. Nothing is submitted.

    Parameters
    ----------
    model : an unfitted model with a `DWaveAnnealer`
    X_train, *others : (rows, columns)
        The rows to fit on, and each set of rows to predict.
    y : (rows,), optional
        The training labels, if the encoder learns from them.
    nominal : bool
        Assume a typical chip of its kind, which needs no token.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> from annealearn import presets
    >>> model = presets.hardware(tiles=4).set_params(annealer=DWaveAnnealer())
    >>> cost = estimate(model, np.random.default_rng(0).normal(size=(100, 3)), nominal=True)
    >>> cost.anneals, cost.problems
    (400, 1)
    """
    annealer, jobs = jobs_of(model, X_train, *others, y=y)
    return annealer.estimate(*jobs, nominal=nominal)


def working_graph(
    solver: str | None = None,
    *,
    profile: str | None = None,
    config_file: str | PathLike[str] | None = None,
) -> Layout:
    """A solver's working qubits and couplers, as they are now. Asking is free.

    Parameters
    ----------
    solver : str, optional
        A chip's name, with or without its version. By default the one that Ocean would choose.
    profile, config_file : optional
        As Ocean takes them.

    Returns
    -------
    Layout
        Its `chain`, `square` and `subgraph` give smaller ones.

    Examples
    --------
    >>> from annealearn.qpu import LocalQPU
    >>> with LocalQPU() as qpu:
    ...     chip = working_graph(config_file=qpu.config_file)
    >>> chip.graph.n_qubits > 5000
    True
    """
    design = chip_named_in(solver or "")
    account = Account.load(
        None if config_file is None else fspath(config_file), profile, None if design else solver
    )
    with closing(Service(account, None, design)) as service:
        chip = service.chip()
    qubits = np.array(sorted(chip.solver.nodes))
    edges = np.searchsorted(qubits, sorted(chip.solver.undirected_edges))
    return Layout(Graph(edges.tolist(), qubits.size), qubits, chip.properties["topology"])
