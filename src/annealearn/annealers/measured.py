"""Counts or reads from another lab, as an annealer. `docs/other-labs.md` describes the arrays."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from annealearn import checks
from annealearn.aliases import Array, Integers
from annealearn.annealers.base import Annealer, Chunks, Job, Reduced, Reducer, chunks_of
from annealearn.compute.streams import Keys, row_keys
from annealearn.ising.problems import SAME_TERMS, Problems
from annealearn.ising.requests import Refusal
from annealearn.ising.results import Distributions, Reads, Result
from annealearn.tables.formats import read_npz


def exported_arrays(job: Job) -> dict[str, Array]:
    """What another lab needs to pose the job's problems, and we need to know them again."""
    problems = job.problems()
    return {
        "edges": job.graph.ends,
        "couplings": problems.couplings,
        "fields": problems.fields,
        "row_hashes": row_keys(job.rows),
        # Tells a second measurement of a row from the one that a model was trained on.
        "row_ids": np.random.default_rng().integers(2**64, size=len(job.rows), dtype=np.uint64),
    }


class MeasuredAnnealer(Annealer):
    """Answers with measurements of the problems that `export_problems` gave.

    Rows are found by their values, in any order. All reads of a problem are used. A measurement that
    a model was trained on is never used to predict, since its noise would give the label away.

    Parameters
    ----------
    measurements : path of an NPZ file, or dict
        The exported arrays, and either `counts` (problems, 2**qubits) or `reads` (problems, shots,
        qubits) of +1 and -1. It may be replaced after a fit, to predict other rows.

    Examples
    --------
    >>> import numpy as np
    >>> from annealearn import AnnealClassifier, Graph, Simulator, Tiles, export_problems
    >>> X, y = np.arange(8.0)[:, None], [0, 0, 0, 0, 1, 1, 1, 1]
    >>> model = AnnealClassifier(Tiles(n_tiles=2), shots=500).fit(X, y)
    >>> problems = export_problems(model, X)
    >>> reads = Simulator().samples(Graph.chain(6), problems["couplings"], problems["fields"], shots=500)
    >>> model.set_params(annealer=MeasuredAnnealer(problems | {"reads": reads})).fit(X, y).training_score_
    1.0
    """

    is_replay = True

    def __init__(self, measurements: str | PathLike[str] | Mapping[str, Any] | None = None) -> None:
        self.measurements = measurements

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        is_arrays = isinstance(self.measurements, Mapping)
        return f"MeasuredAnnealer({'<arrays>' if is_arrays else repr(self.measurements)})"

    def follow(self, settings: Any) -> None:
        self.measurements = getattr(settings, "measurements", self.measurements)

    def run(self, job: Job, reduce: Reducer[Reduced]) -> Chunks[Reduced]:
        self.check(job.graph, job.request)
        arrays, per_row = self._checked_arrays(job), job.encoder.problems_per_row
        rows = self._find(job, arrays)
        if job.purpose == "training":
            self.training_ids_: Keys = arrays["row_ids"][rows]
        places = rows[:, None] * per_row + np.arange(per_row)
        for some in chunks_of(job, job.request.numbers(job.graph)):
            own = places[some].ravel()
            posed = Problems.checked(job.graph, arrays["couplings"][own], arrays["fields"][own])
            if abs(posed.terms - job.part(some).problems().terms).max() > SAME_TERMS:
                raise ValueError(
                    "these rows were measured with other couplings. Use the settings, shots, "
                    "training rows and seed of the model that exported them, as frozen(model) does"
                )
            yield some, reduce([_result(arrays, own)], job.rows[some])

    def _checked_arrays(self, job: Job) -> Mapping[str, Array]:
        if (source := self.measurements) is None:
            raise Refusal(
                "this model needs measurements of the rows: export their problems, measure them, "
                "and pass the result with load(measured=...) or --measured"
            )
        given = source if isinstance(source, Mapping) else read_npz(Path(source))
        arrays = {name: np.asarray(values) for name, values in given.items()}
        needed = ["edges", "couplings", "fields", "row_hashes", "row_ids"]
        if not (arrays.keys() >= set(needed) and len(arrays.keys() & {"counts", "reads"}) == 1):
            raise ValueError(
                f"measurements need the exported {needed}, and counts or reads; got {list(arrays)}"
            )
        if (
            arrays["row_hashes"].dtype != np.uint64
            or arrays["row_ids"].shape != arrays["row_hashes"].shape
        ):
            raise ValueError("row_hashes and row_ids must be as they were exported, in uint64")
        count, qubits = arrays["row_hashes"].size * job.encoder.problems_per_row, job.graph.n_qubits
        if not np.array_equal(arrays["edges"], job.graph.ends) or len(arrays["couplings"]) != count:
            raise ValueError("these measurements are of another model's graph or number of tiles")
        if "counts" in arrays:
            counts = checks.finite_array("counts", arrays["counts"])
            if (
                counts.shape != (count, 2**qubits)
                or counts.min() < 0
                or (counts % 1).any()
                or not counts.sum(axis=1).all()
            ):
                raise ValueError(
                    f"counts must be whole numbers of shape {count, 2**qubits}, with some in every "
                    f"row; got shape {counts.shape}"
                )
        elif (
            (reads := arrays["reads"]).ndim != 3
            or reads.shape[::2] != (count, qubits)
            or not reads.size
            or (abs(reads) != 1).any()
        ):
            raise ValueError(
                f"reads must be spins of +1 and -1, not bits, of shape ({count}, shots, {qubits}); "
                f"got shape {reads.shape}"
            )
        return arrays

    def _find(self, job: Job, arrays: Mapping[str, Array]) -> Integers:
        """Each row's place among the measured ones. Each training row uses one up."""
        used = getattr(self, "training_ids_", ()) if job.purpose == "prediction" else ()
        free, hashes = defaultdict(list), arrays["row_hashes"]
        for place in np.flatnonzero(~np.isin(arrays["row_ids"], np.array(used, np.uint64)))[
            ::-1
        ].tolist():
            free[hashes.item(place)].append(place)
        places = []
        for row, key in enumerate(row_keys(job.rows).tolist()):
            if not free[key]:
                why = (
                    "has no measurement but those that training took"
                    if key in hashes
                    else "was not measured"
                )
                raise Refusal(f"row {row} {why}; export its problems and measure them")
            places.append(free[key].pop() if job.purpose == "training" else free[key][-1])
        return np.array(places)


def _result(arrays: Mapping[str, Array], places: Integers) -> Result:
    if "reads" in arrays:
        return Reads(arrays["reads"][places])
    shots = (counts := arrays["counts"][places]).sum(axis=1)
    return Distributions(counts / shots[:, None], shots)
