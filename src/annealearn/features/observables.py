"""What is read off a distribution, whether it is exact or the frequencies of shots."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from annealearn import checks
from annealearn.aliases import Floats
from annealearn.compute.jit import kernel

KINDS = ("distribution", "sqrt", "z", "zz", "outcomes")


def as_frequencies(values: ArrayLike) -> tuple[Floats, Any]:
    """Rows that add up to 1, and each row's shots if they came as counts."""
    p = checks.finite_array("probabilities", values)
    if p.ndim == 0 or p.min(initial=0) < 0:
        raise ValueError("probabilities must be rows of numbers that are not negative")
    total = p.sum(axis=-1)
    are_frequencies = (abs(total - 1) < 1e-3).all()
    if not (are_frequencies or ((p == p.round()).all() and (total >= 2).all())):
        worst = np.ravel(total)[abs(total - 1).argmax()]
        raise ValueError(f"each row must add up to 1, or be counts; one adds up to {worst:g}")
    return p / total[..., None], None if are_frequencies else total


def participation_ratio(probabilities: ArrayLike, shots: int | None = None) -> Floats:
    """1 / Σ p² for each row: about how many outcomes the distribution is spread over.

    Parameters
    ----------
    probabilities : (rows, outcomes)
        Rows that add up to 1, or counts of shots.
    shots : int, optional
        How many shots the frequencies came from. Counts need none. From M shots, Σ p² is
        estimated without bias as Σ n(n - 1) / (M(M - 1)). With no repeated outcome that is 0,
        and the ratio is infinite.

    Returns
    -------
    (rows,)
    """
    p, drawn = as_frequencies(probabilities)
    if drawn is None and shots is not None:
        drawn = np.float64(checks.whole("shots", shots, least=2))
    squares = np.einsum("...x,...x->...", p, p)
    if drawn is not None:
        squares = np.round(drawn * (drawn * squares - 1)) / (drawn * (drawn - 1))
    with np.errstate(divide="ignore"):
        return np.asarray(1 / abs(squares))


@dataclass(frozen=True)
class Observables:
    """Turns (rows, 2**qubits) distributions into features, kind after kind.

    Without fields an outcome and its complement are equally likely. They are then added together,
    which halves both the features and the shot noise, and Z, which is zero, is dropped. The kind
    "outcomes" is the paper's: every outcome's probability, never folded.
    """

    kinds: tuple[str, ...]
    qubits: int
    symmetric: bool

    @classmethod
    def checked(cls, kinds: str | Sequence[str], qubits: int, symmetric: bool) -> Self:
        wanted = tuple(kinds) if isinstance(kinds, list | tuple) else (kinds,)
        if not all(isinstance(kind, str) and kind in KINDS for kind in wanted):
            raise ValueError(f"observables must be one or a list of {KINDS}, got {kinds!r}")
        kept = tuple(str(kind) for kind in wanted if not (symmetric and kind == "z"))
        observables = cls(kept, qubits, symmetric)
        if not observables.size:
            raise ValueError(
                f"observables={kinds!r} gives no feature: Z is zero without fields, "
                "and ZZ needs two qubits"
            )
        return observables

    @property
    def size(self) -> int:
        return sum(self._size(kind) for kind in self.kinds)

    def _size(self, kind: str) -> int:
        if kind in ("z", "zz"):
            return self.qubits if kind == "z" else self.qubits * (self.qubits - 1) // 2
        return 1 << (self.qubits - (self.symmetric and kind != "outcomes"))

    def of_uniform(self) -> Floats:
        """The features of the uniform distribution, where every anneal starts."""
        return np.concatenate(
            [np.full(self._size(k), 0 if k in ("z", "zz") else self._unit(k)) for k in self.kinds]
        )

    def units(self) -> Floats:
        """For each feature, its size in an ordinary distribution."""
        return np.concatenate([np.full(self._size(kind), self._unit(kind)) for kind in self.kinds])

    def _unit(self, kind: str) -> float:
        return float(self._size(kind) ** -{"z": 0, "zz": 0, "sqrt": 0.5}.get(kind, 1))

    def names(self) -> list[str]:
        names = []
        for kind in self.kinds:
            if kind == "z":
                names += [f"z{qubit}" for qubit in range(self.qubits)]
            elif kind == "zz":
                names += [f"z{i}z{j}" for i, j in combinations(range(self.qubits), 2)]
            else:
                prefix = {"outcomes": "outcome", "distribution": "p", "sqrt": "sqrt_p"}[kind]
                names += [f"{prefix}_{x:0{self.qubits}b}" for x in range(self._size(kind))]
        return names

    def __call__(self, p: Floats) -> Floats:
        found = {"outcomes": p, "distribution": p}
        if self.symmetric and {"distribution", "sqrt"} & set(self.kinds):
            half = p.shape[1] // 2
            found["distribution"] = p[:, :half] + p[:, : half - 1 : -1]
        if "sqrt" in self.kinds:
            found["sqrt"] = np.sqrt(found["distribution"])
        if {"z", "zz"} & set(self.kinds):
            found["z"], found["zz"] = (np.empty((len(p), self._size(k))) for k in ("z", "zz"))
            scratch = np.empty((2, p.shape[1] // 2))
            _expectations(np.ascontiguousarray(p), found["z"], found["zz"], *scratch)
        parts = [found[kind] for kind in self.kinds]
        return parts[0] if len(parts) == 1 else np.hstack(parts)


@kernel
def _expectations(p: Floats, z: Floats, zz: Floats, marginal: Floats, signed: Floats) -> None:
    """<Z> of each qubit and <ZZ> of each pair, in a few sweeps, by summing qubits out in turn."""
    qubits = z.shape[1]
    for row in range(len(p)):
        source, pair = p[row], 0
        for i in range(qubits):
            half = 1 << (qubits - 1 - i)
            for x in range(half):
                up, down = source[x], source[half + x]
                marginal[x], signed[x] = up + down, up - down
            source = marginal
            for _ in range(i + 1, qubits):
                half, total = half >> 1, 0.0
                for x in range(half):
                    up, down = signed[x], signed[half + x]
                    signed[x] = up + down
                    total += up - down
                zz[row, pair] = total
                pair += 1
            z[row, i] = signed[0]
