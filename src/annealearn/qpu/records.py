"""After a QPU job: what its record holds, and how that compares with simulation."""

from __future__ import annotations

from collections import defaultdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from annealearn.aliases import Floats
from annealearn.annealers.dwave import record as states
from annealearn.annealers.dwave.batches import Experiment
from annealearn.annealers.dwave.record import Record, open_record
from annealearn.ising.bath import Bath
from annealearn.ising.graph import Graph
from annealearn.ising.requests import MOST_QUBITS_LISTED
from annealearn.ising.results import Reads
from annealearn.ising.schedule import Schedule
from annealearn.measures.effective_time import EffectiveTime, effective_time
from annealearn.measures.noise_fit import NoiseFit, fit_noise
from annealearn.tables.formats import read_npz

_MOST_PROBLEMS_FITTED, _MOST_EDGES_FITTED = 500, 20_000


def summarise_record(path: str | PathLike[str]) -> dict[str, Any]:
    """What a QPU record holds.

    Parameters
    ----------
    path

    Returns
    -------
    dict
        Its solver, whether that was simulated, its problems by state, and the seconds spent.

    Examples
    --------
    >>> Path("new-record.sqlite").touch()
    >>> summarise_record("new-record.sqlite")["seconds_spent"]
    0.0
    """
    with open_record(Path(path)) as record:
        solver, simulated_chip = record.solver() or (None, None)
        return {
            "solver": solver,
            "simulated": simulated_chip is not None,
            "problems_answered": record.count(states.ANSWERED),
            "problems_unsettled": len(record.unsettled()),
            "problems_failed": record.count(states.FAILED),
            "seconds_spent": record.spent(),
        }


def fit_record(path: str | PathLike[str], schedule: Schedule | None = None) -> list[EffectiveTime]:
    """L(T) and T* for each graph and fast-anneal time in a record, from up to 500 problems each.

    Parameters
    ----------
    path
    schedule : Schedule, optional
        By default the built-in one of the record's solver.

    Returns
    -------
    list of EffectiveTime

    Examples
    --------
    >>> from annealearn import AnnealFeatures, Tiles
    >>> from annealearn.qpu import DWaveAnnealer, LocalQPU
    >>> X, encoder = np.arange(20)[:, None], Tiles(gamma=0.3, offset=0, fields=False)
    >>> with LocalQPU() as qpu:
    ...     annealer = DWaveAnnealer(5, budget=1, record="fit.sqlite", config_file=qpu.config_file)
    ...     _ = AnnealFeatures(encoder, annealer, shots=200).fit(X)
    >>> round(fit_record("fit.sqlite")[0].energy_scale, 1)
    0.8
    """
    with open_record(Path(path)) as record:
        return [fit_experiment(record, x, schedule) for x in _fast_experiments(record, path)]


def fit_record_noise(
    path: str | PathLike[str], bath: Bath | None = None, schedule: Schedule | None = None
) -> list[NoiseFit]:
    """`diagnostics.fit_noise` for each graph in a record, over all its fast-anneal times.

    Parameters
    ----------
    path, schedule
        As for `fit_record`. Each time gives up to 64 problems, and fewer where they are slow.
    bath : Bath, optional
        Its coupling is fitted, in place of a rate of dephasing.

    Returns
    -------
    list of NoiseFit

    Examples
    --------
    >>> from annealearn import AnnealFeatures, Graph, Tiles
    >>> from annealearn.qpu import DWaveAnnealer, LocalQPU
    >>> X, encoder = np.arange(9)[:, None], Tiles(Graph.chain(3), 2, gamma=0.3, fields=False)
    >>> with LocalQPU() as qpu:
    ...     annealer = DWaveAnnealer(5, budget=1, record="noise.sqlite", config_file=qpu.config_file)
    ...     _ = AnnealFeatures(encoder, annealer, shots=1000).fit(X)
    >>> fit_record_noise("noise.sqlite")[0].value < 0.01
    True
    """
    parts = defaultdict(list)
    with open_record(Path(path)) as record:
        for experiment in _fast_experiments(record, path):
            qubits = experiment.graph.n_qubits
            most = min(max(2**20 // 4**qubits if bath is None else 2**22 // 8**qubits, 3), 64)
            couplings, counts = (each[:most] for each in measured_in(record, experiment))
            parts[experiment.graph].append((couplings, counts, [experiment.time] * len(counts)))
        schedule, fits = schedule or schedule_of(record), []
    for graph, found in parts.items():
        couplings, counts, times = map(np.concatenate, zip(*found, strict=True))
        fits.append(fit_noise(graph, couplings, counts, time=times, schedule=schedule, bath=bath))
    return fits


def _fast_experiments(record: Record, path: str | PathLike[str]) -> list[Experiment]:
    if not (fast := [each for each in record.experiments() if each.mode == "fast"]):
        raise ValueError(f"{path} holds no answered fast anneal")
    return fast


def fit_experiment(
    record: Record, experiment: Experiment, schedule: Schedule | None = None
) -> EffectiveTime:
    couplings, counts = measured_in(record, experiment)
    schedule = schedule or schedule_of(record)
    return effective_time(
        experiment.graph, couplings, counts, time=experiment.time, schedule=schedule
    )


def schedule_of(record: Record) -> Schedule:
    solver, simulated_chip = record.solver() or ("", None)
    return Schedule.device(simulated_chip or solver)


def measured_in(record: Record, experiment: Experiment) -> tuple[Floats, Floats]:
    """The first distinct problems' couplings, and their counts: of each outcome, or on each edge."""
    graph, counts = experiment.graph, defaultdict[bytes, Any](int)
    is_listed = graph.n_qubits <= MOST_QUBITS_LISTED
    fitting = 2**22 >> graph.n_qubits if is_listed else _MOST_EDGES_FITTED // graph.n_qubits
    most = max(min(_MOST_PROBLEMS_FITTED, fitting), 1)
    for label, batch in record.answered(experiment):
        names = [terms.tobytes() for terms in batch.terms]
        if len(counts) < most or any(name in counts for name in names):
            for name, spins in zip(names, batch.spins(record.answer(label)), strict=True):
                if name in counts or len(counts) < most:
                    reads = Reads(spins[None])
                    found = reads.distribution() if is_listed else reads.marginals(graph.ends)
                    counts[name] += (found[0] * len(spins)).round()
    couplings = [np.frombuffer(name)[: graph.n_edges] for name in counts]
    return np.array(couplings), np.array([*counts.values()])


def read_counts_file(path: Path, time: float | None, schedule: Schedule | None) -> dict[str, Any]:
    """The arguments of a fit, from an NPZ file with edges, couplings, counts and optionally fields."""
    arrays = read_npz(path)
    if time is None or schedule is None or not {"edges", "couplings", "counts"} <= set(arrays):
        raise ValueError(
            f"{path} needs --time, --schedule, and arrays named edges, couplings and counts"
        )
    graph = Graph(arrays["edges"], arrays["counts"].shape[-1].bit_length() - 1)
    given = {"couplings": arrays["couplings"], "fields": arrays.get("fields")}
    return given | {
        "graph": graph,
        "measured": arrays["counts"],
        "time": time,
        "schedule": schedule,
    }
