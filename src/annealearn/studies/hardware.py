"""What a QPU job will cost, and how its measurements compare with simulation."""

from collections import defaultdict
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from annealearn.annealers.base import Job
from annealearn.annealers.dwave import record as states
from annealearn.annealers.dwave.annealer import DWaveAnnealer, frequencies
from annealearn.annealers.dwave.batches import Experiment
from annealearn.annealers.dwave.record import Record, open_record
from annealearn.io.arrays import read_npz
from annealearn.ising.graph import Graph
from annealearn.ising.schedule import Schedule
from annealearn.models.estimators import AnnealModel
from annealearn.studies.effective_time import EffectiveTime, effective_time

if TYPE_CHECKING:
    from annealearn.annealers.dwave.campaign import Estimate

_MOST_PROBLEMS_FITTED = 500


def jobs_of(
    model: AnnealModel, X_train: ArrayLike, *others: ArrayLike
) -> tuple[DWaveAnnealer, list[Job]]:
    """What fitting on `X_train` and predicting each of the others would ask of the QPU."""
    features = model.make_features()
    if not isinstance(annealer := features.part("annealer"), DWaveAnnealer):
        raise TypeError("the model's annealer must be a DWaveAnnealer; see DWaveAnnealer.replacing")
    training = features.training_job(features.fit_encoder(X_train))
    return annealer, [training, *(features.job(check_array(X)) for X in others)]


def estimate(
    model: AnnealModel, X_train: ArrayLike, *others: ArrayLike, nominal: bool = False
) -> "Estimate":
    """The problems, reads and QPU seconds to fit on `X_train` and predict each of the others.

    Nothing is submitted. `nominal` assumes a typical chip of its kind, and needs no token.
    """
    annealer, jobs = jobs_of(model, X_train, *others)
    return annealer.estimate(*jobs, nominal=nominal)


def summarise_record(path: str | PathLike[str]) -> dict[str, Any]:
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

    `schedule` is by default the built-in one of the record's solver.
    """
    with open_record(Path(path)) as record:
        fast = [experiment for experiment in record.experiments() if experiment.mode == "fast"]
        if not fast:
            raise ValueError(f"{path} holds no answered fast anneal")
        return [fit_experiment(record, experiment, schedule) for experiment in fast]


def fit_experiment(
    record: Record, experiment: Experiment, schedule: Schedule | None = None
) -> EffectiveTime:
    solver, simulated_chip = record.solver() or ("", None)
    graph, counts = experiment.graph, defaultdict[bytes, Any](int)
    most = max(min(_MOST_PROBLEMS_FITTED, 2**22 >> graph.n_qubits), 1)
    for label, batch in record.answered(experiment):
        names = [terms.tobytes() for terms in batch.terms]
        if len(counts) < most or any(name in counts for name in names):
            for name, reads in zip(names, batch.outcomes(record.answer(label)), strict=True):
                if name in counts or len(counts) < most:
                    counts[name] += (
                        frequencies(reads[None], graph.n_qubits)[0] * reads.size
                    ).round()
    couplings = [np.frombuffer(name)[: graph.n_edges] for name in counts]
    schedule = schedule or Schedule.device(simulated_chip or solver)
    return effective_time(
        graph, couplings, list(counts.values()), time=experiment.time, schedule=schedule
    )


def fit_counts_file(path: Path, time: float | None, schedule: Schedule | None) -> EffectiveTime:
    """From an NPZ file with the arrays edges, couplings, counts and optionally fields."""
    arrays = read_npz(path)
    if time is None or schedule is None or not {"edges", "couplings", "counts"} <= set(arrays):
        raise ValueError(
            f"{path} needs --time, --schedule, and arrays named edges, couplings and counts"
        )
    graph = Graph(arrays["edges"], arrays["counts"].shape[-1].bit_length() - 1)
    options: dict[str, Any] = {"time": time, "schedule": schedule, "fields": arrays.get("fields")}
    return effective_time(graph, arrays["couplings"], arrays["counts"], **options)
