"""Measures of amplitudes, which no distribution reveals."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from annealearn.aliases import Array, Complexes, Floats
from annealearn.annealers.base import Annealer, Job
from annealearn.compute.matrices import product
from annealearn.compute.memory import require_memory
from annealearn.features.encoder import Encoder
from annealearn.ising.requests import AMPLITUDES
from annealearn.ising.results import Result, entropy_of_rows
from annealearn.models.defaults import HasDefaultParts, checked_rows, part


def entanglement_entropy(amplitudes: ArrayLike, cut: int | Iterable[int]) -> Floats:
    """The von Neumann entropy -Tr ρ ln ρ of some qubits, in nats.

    Parameters
    ----------
    amplitudes : (..., 2**qubits)
    cut : int or qubits
        The first so many qubits, or these.

    Returns
    -------
    (...)

    Examples
    --------
    >>> entanglement_entropy([[0.5**0.5, 0, 0, 0.5**0.5]], cut=1) / np.log(2)
    array([1.])
    """
    states, qubits = _checked_states(amplitudes)
    side = list(cut if isinstance(cut, Iterable) else range(cut))
    if not (0 < len(set(side)) == len(side) < qubits and set(side) <= set(range(qubits))):
        raise ValueError(
            f"cut must be a count from 1 to {qubits - 1}, or some qubits from 0 to {qubits - 1}; got {cut!r}"
        )
    order = [0, *(1 + q for q in side), *(1 + q for q in range(qubits) if q not in side)]
    matrices = (
        states.reshape(-1, *[2] * qubits)
        .transpose(order)
        .reshape(-1, 2 ** len(side), 2 ** (qubits - len(side)))
    )
    return entropy_of_rows(matrices).reshape(states.shape[:-1])


def pauli_expectations(amplitudes: ArrayLike, axis: str) -> Floats:
    """<X>, <Y> or <Z> of each qubit.

    Parameters
    ----------
    amplitudes : (..., 2**qubits)
    axis : {"x", "y", "z"}

    Returns
    -------
    (..., qubits)

    Examples
    --------
    >>> pauli_expectations([[0.5, 0.5, -0.5, -0.5]], "x")
    array([[-1.,  1.]])
    """
    states, qubits = _checked_states(amplitudes)
    if (axis := str(axis).lower()) not in ("x", "y", "z"):
        raise ValueError(f"axis must be 'x', 'y' or 'z', got {axis!r}")
    found = np.empty((*states.shape[:-1], qubits))
    for qubit in range(qubits):
        up, down = np.moveaxis(
            states.reshape(*states.shape[:-1], 1 << qubit, 2, 1 << (qubits - 1 - qubit)), -2, 0
        )
        left, right = (up + down, up - down) if axis == "z" else (2 * up, down)
        overlap = np.einsum("...ab,...ab->...", left.conj(), right)
        found[..., qubit] = overlap.imag if axis == "y" else overlap.real
    return found


def fidelity_kernel(amplitudes: ArrayLike, others: ArrayLike | None = None) -> Floats:
    """|<a|b>|² for each pair of states, as ``SVC(kernel="precomputed")`` takes it.

    Parameters
    ----------
    amplitudes : (rows, 2**qubits)
    others : (columns, 2**qubits), optional
        By default the same states.

    Returns
    -------
    (rows, columns)

    Examples
    --------
    >>> fidelity_kernel([[1, 0], [0.6, 0.8j]]).round(2)
    array([[1.  , 0.36],
           [0.36, 1.  ]])
    """
    left = _checked_states(amplitudes)[0]
    right = left if others is None else _checked_states(others)[0]
    if left.ndim != 2 or right.shape[1:] != left.shape[1:]:
        raise ValueError(f"both need shape (rows, 2**qubits), got {left.shape} and {right.shape}")
    require_memory(40 * len(left) * len(right), "this kernel", "use fewer rows")
    overlaps = product(left.conj(), right.T)
    return np.asarray(overlaps.real**2 + overlaps.imag**2)


class FidelityKernel(TransformerMixin, HasDefaultParts):
    """Rows to their fidelities with the training rows, averaged over each row's problems.

    Parameters
    ----------
    encoder : optional
        ``Tiles()`` by default.
    annealer : Simulator, optional

    Attributes
    ----------
    states_ : (training rows, problems, 2**qubits)

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.svm import SVC
    >>> model = make_pipeline(FidelityKernel(), SVC(kernel="precomputed"))
    >>> model.fit([[0], [1], [4], [5]], [0, 0, 1, 1]).predict([[0.5], [4.5]])
    array([0, 1])
    """

    def __init__(self, encoder: Encoder | None = None, annealer: Annealer | None = None) -> None:
        self.encoder = encoder
        self.annealer = annealer

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Anneal (rows, columns), and keep their states."""
        rows = checked_rows(self, X)
        self.encoder_: Encoder = part(self, "encoder").fit(rows, y)
        self.states_ = self._states(rows)
        return self

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Floats:
        """(rows, rows)."""
        return self._against_training(self.fit(X, y).states_)

    def transform(self, X: ArrayLike) -> Floats:
        """(rows, training rows)."""
        check_is_fitted(self)
        return self._against_training(self._states(checked_rows(self, X, reset=False)))

    def _against_training(self, states: Complexes) -> Floats:
        pairs = zip(states.swapaxes(0, 1), self.states_.swapaxes(0, 1), strict=True)
        return np.asarray(sum(fidelity_kernel(*pair) for pair in pairs) / states.shape[1])

    def _states(self, rows: Floats) -> Complexes:
        annealer, job = (
            part(self, "annealer"),
            Job(rows, None, self.encoder_, AMPLITUDES, 0, "diagnosis"),
        )
        annealer.check(job.graph, AMPLITUDES)
        count = len(rows) * self.encoder_.problems_per_row * len(annealer.times())
        require_memory(
            32 * count << job.graph.n_qubits, "holding these states", "use fewer rows or tiles"
        )
        states = np.concatenate([block for _, block in annealer.run(job, _amplitudes)])
        return states.reshape(len(rows), -1, states.shape[-1])


def _amplitudes(results: list[Result], rows: Array) -> Complexes:
    return np.stack([result.amplitudes() for result in results], axis=1)


def _checked_states(amplitudes: ArrayLike) -> tuple[Complexes, int]:
    states = np.asarray(amplitudes, np.complex128)
    if not states.ndim or states.shape[-1] < 2 or states.shape[-1].bit_count() != 1:
        raise ValueError(f"amplitudes must have shape (..., 2**qubits), got {states.shape}")
    if not (abs(np.linalg.norm(states, axis=-1) - 1) < 1e-3).all():
        raise ValueError("each state must have length 1; pass amplitudes, not probabilities")
    return states, states.shape[-1].bit_length() - 1
