"""Splitting methods, as tables of coefficients."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.polynomial import legendre

from annealearn.aliases import Floats

# Within a step, a(t) and b(t) are replaced by this many terms of their Legendre series.
MOMENTS = 4


@dataclass(frozen=True, eq=False)
class Method:
    """One step: phase, rotation, phase, ..., rotation, phase.

    Each angle is a row of `phase` times the step's moments of b, or of `rotation` times those of a.
    """

    order: int
    phase: Floats
    rotation: Floats

    def angles(self, moments: Floats, last_phase: bool = False) -> Floats:
        """(γ, β) for each layer. The last phase changes no probability, so it comes only if asked."""
        gamma = np.einsum("sm,km->sk", moments[0], self.phase)
        beta = np.einsum("sm,km->sk", moments[1], self.rotation)
        gamma[1:, 0] += gamma[:-1, -1]
        angles = np.stack([gamma[:, :-1].ravel(), beta.ravel()], axis=1)
        return np.vstack([angles, [gamma[-1, -1], 0]]) if last_phase else angles

    def by_moment(self, by_angle: Floats) -> Floats:
        """The transpose of `angles`: (layers, 2, rows) to (2, steps, MOMENTS, rows)."""
        gamma, beta = by_angle.reshape(-1, len(self.rotation), *by_angle.shape[1:]).transpose(
            2, 0, 1, 3
        )
        joined = np.concatenate(
            [gamma[1:, :1], np.zeros_like(gamma[:1, :1])]
        )  # with the next step's first
        return np.stack(
            [self.phase.T @ np.concatenate([gamma, joined], axis=1), self.rotation.T @ beta]
        )


def palindromic(order: int, leading: list[float]) -> Method:
    """A symmetric method from its first weights. Time advances with the rotations."""
    weights = [*leading, 0.5 - sum(leading[-2::-2])]
    weights = [*weights, 1 - 2 * sum(weights[-2::-2]), *weights[::-1]]
    clock = 2 * np.cumsum([0, *weights[1::2]]) - 1
    integrals = legendre.legval(clock, legendre.legint(np.eye(MOMENTS))).T / 2
    phase = legendre.legvander(clock, MOMENTS - 1) * np.array(weights[::2])[:, None]
    return Method(order, phase, np.diff(integrals, axis=0))


# Blanes and Moan, J. Comput. Appl. Math. 142, 313 (2002): S6 and S10.
FOURTH_ORDER = palindromic(
    4,
    [0.0792036964311957, 0.209515106613362, 0.353172906049774, -0.143851773179818,
     -0.0420650803577195],
)  # fmt: skip
SIXTH_ORDER = palindromic(
    6,
    [0.0502627644003922, 0.148816447901042, 0.413514300428344, -0.132385865767784,
     0.0450798897943977, 0.067307604692185, -0.188054853819569, 0.432666402578175,
     0.541960678450780],
)  # fmt: skip


def linear_methods(tol: float) -> list[Floats]:
    """Whole linear anneals of unit time, as (γ, β) for each layer, from the shortest up.

    `scripts/fit_linear_methods.py` fits them to many graphs, strengths and times at once, in a
    family for each range of `tol`. They need about half the layers of a general method, because
    they need only be right at the end, from |+>, and for Ising terms.
    """
    family = next((fitted for fitted in (1e-4, 1e-6, 1e-8) if tol > fitted / 10), None)
    return [] if family is None else _read_family(family)


@cache
def _read_family(tol: float) -> list[Floats]:
    text = files(__package__).joinpath("linear_methods", f"{tol:.0e}.json").read_text("utf-8")
    return [np.array(angles) for angles in json.loads(text)]
