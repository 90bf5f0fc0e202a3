"""Layers for a chip's smooth schedule without fields, in about a third of the usual number.

The plain splitting, a phase and a rotation for each step, leaves an error h²/24 [A, [A, B]] in the
Hamiltonian, with A the driver and B the couplings. Its other errors only change the basis, which
does not matter once the driver is spent. For B = Σ J ZZ that error is a multiple of Σ J (ZZ - YY),
and turning every qubit by a further -π/4 makes YY diagonal. So a small backward phase in the middle
of each step, between two such turns, cancels it. The two turns add up to a flip of all qubits,
which does nothing to a state without fields.

With θ and γ a step's integrals of a and b, the leading weights are 1 + θ²/3 for the phase and
-θ²/3 for the counterkick. `scripts/fit_counterkicks.py` fits the higher terms, those for the
schedule's slopes, the lengths of the steps, and the first layers, which take |+> into the changed
basis. The planner checks the result before each use.
"""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from annealearn.aliases import Floats
from annealearn.engines.state_vector.steps import Timeline

Fit = dict[str, Floats]

LEAST_STEPS = 8
_NEGLIGIBLE_DRIVE = 0.006  # radians still to come, below which a step needs no counterkick


@cache
def stored_fit() -> Fit:
    text = files(__package__).joinpath("counterkicks.json").read_text("utf-8")
    return {name: np.array(values) for name, values in json.loads(text).items()}


class Counterkicks:
    """For one anneal, whose driver falls from strong to nothing."""

    def __init__(self, timeline: Timeline, fit: Fit) -> None:
        from scipy.interpolate import CubicSpline

        (s, x, z), self.fit, self._field = timeline.rates, fit, timeline.local_field
        powers = np.vander(np.tanh(np.log(z / x + 1e-300) / 4), len(fit["shape"]) + 1)[:, :-1]
        floor = np.exp(fit["floor"]) @ [np.sqrt(x), np.sqrt(z), np.ones_like(x)]
        rates = np.stack([(x + z + floor) * np.exp(powers @ fit["shape"]), x, z / self._field])
        pieces = (rates[:, 1:] + rates[:, :-1]) * (np.diff(s) / 2)
        effort, *integrals = np.pad(pieces.cumsum(axis=1), [(0, 0), (1, 0)])
        # Steps must change smoothly, or the basis changes with a jolt.
        self._integrals = CubicSpline(effort / effort[-1], integrals, axis=1)

    @staticmethod
    def suit(timeline: Timeline) -> bool:
        _, x, z = timeline.rates
        return bool(x.min() > 0 and z.min() > 0 and x[0] > z[0] and x[-1] < 0.01 * x[0])

    def angles(self, steps: int) -> Floats:
        """(γ, β) for each layer."""
        fit, clock = self.fit, np.arange(2 * steps + 1) / 2
        # The first steps are short, so that the change of basis sets in gently.
        clock -= fit["ramp"][0] * np.tanh(clock / fit["ramp"][1]) * fit["ramp"][1]
        a, b = self._integrals(clock / clock[-1])
        theta, gamma = np.diff(a[::2]), np.diff(b[::2])
        zeta, rise, fall = gamma * self._field, np.gradient(np.log(gamma)), np.gradient(theta)
        bend = np.gradient(fall)
        small = np.stack([theta**2, zeta**2, theta * zeta, theta**4, zeta**4, rise**2])
        fourth = np.vstack([theta**2 * small, fall**2, theta * bend, theta * fall * rise])

        phases = np.diff(b[1::2], prepend=0) * (
            1 + _at_starts(theta**2 / 3 + fit["phase"] @ fourth)
        )
        kicks = -gamma * (theta**2 / 3 + fit["kick"] @ fourth)
        turns = np.diff(a).reshape(steps, 2) * (1 + zeta**2 * (fit["turn"] @ small))[:, None]
        # A changing driver also needs a little YZ, which comes from taking each phase off its time.
        third = np.vstack([fall * small, theta * rise * small, np.gradient(bend), bend * rise])
        delay = np.r_[0, _at_starts(fit["delay"] @ third - fall / 24)[1:], 0]
        tilt = fit["tilt"] @ [fall, theta * rise]
        turns += np.c_[tilt - delay[:-1], delay[1:] - tilt]

        kicked = max(np.count_nonzero(a[-1] - a[:-1:2] > _NEGLIGIBLE_DRIVE), LEAST_STEPS // 2)
        pairs = np.c_[phases, turns[:, 0] - np.pi / 4, kicks, turns[:, 1] - np.pi / 4]
        angles = np.vstack(
            [pairs[:kicked].reshape(-1, 2), np.c_[phases, turns.sum(axis=1)][kicked:]]
        )
        opening = fit["opening"] @ theta[0] ** np.arange(fit["opening"].shape[2])
        angles[: len(opening)] += opening * [gamma[0], 1]
        return angles


def _at_starts(values: Floats) -> Floats:
    """From the middle of each step."""
    return (values + np.r_[values[0], values[:-1]]) / 2
