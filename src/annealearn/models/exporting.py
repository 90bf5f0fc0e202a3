"""A fitted model's problems, for measuring elsewhere."""

from __future__ import annotations

import zipfile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from annealearn.aliases import Array
from annealearn.annealers.base import Job
from annealearn.annealers.measured import exported_arrays
from annealearn.compute.memory import require_memory
from annealearn.models.table_model import job_of
from annealearn.storage.atomic import write_atomically
from annealearn.storage.replacing import Kind, check_replaceable


def export_problems(
    model: Any, X: Any, path: str | PathLike[str] | None = None, force: bool = False
) -> dict[str, Array]:
    """The Ising problems that a fitted model poses for these rows.

    Measure them anywhere, add `counts` or `reads`, and give the result to `MeasuredAnnealer`.

    Parameters
    ----------
    model : fitted AnnealClassifier, AnnealRegressor, AnnealFeatures or TableModel
    X : (rows, columns)
    path : optional
        Also write the arrays to this NPZ file.
    force : bool
        Replace a file that holds anything but exported problems, such as measurements.

    Returns
    -------
    dict
        `edges` (edges, 2), `couplings` (problems, edges) and `fields` (problems, qubits), with each
        row's problems together. `row_hashes` and `row_ids` (rows,) identify the rows.

    Examples
    --------
    >>> from annealearn import AnnealFeatures, Tiles
    >>> model = AnnealFeatures(Tiles(n_tiles=4)).fit([[0], [1], [3]])
    >>> export_problems(model, [[2], [5]])["couplings"].shape
    (8, 5)
    """
    return export_job(job_of(model, X, "diagnosis"), path, force)


def export_job(job: Job, path: str | PathLike[str] | None, force: bool) -> dict[str, Array]:
    if path is not None:
        check_replaceable(path, Kind("a file of unmeasured problems", _is_unmeasured), force)
    terms = len(job.rows) * job.encoder.problems_per_row * (job.graph.n_edges + job.graph.n_qubits)
    require_memory(32 * terms, "exporting these problems", "export fewer rows at a time")
    arrays = exported_arrays(job)
    if path is not None:
        with write_atomically(path) as file:
            np.savez(file, allow_pickle=False, **arrays)
    return arrays


def _is_unmeasured(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        names = {Path(name).stem for name in archive.namelist()}
    return names == {"edges", "couplings", "fields", "row_hashes", "row_ids"}
