"""Where the steps of an anneal end, and what the schedule amounts to within each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from annealearn.aliases import Floats, Integers
from annealearn.engines.state_vector.methods import MOMENTS
from annealearn.ising.schedule import Schedule

_NODES, _WEIGHTS = legendre.leggauss(3)  # exact for a line times a cubic


@dataclass(frozen=True)
class Timeline:
    """One anneal, as rows with a given typical local field see it.

    Nothing here guarantees accuracy: it only spends steps well. The planner measures the error.
    """

    schedule: Schedule
    time: float
    local_field: float
    tol: float
    smooth: bool = False  # whether the table samples a curve
    decay: float = 0.0  # the rate at which a qubit loses its phase

    @cached_property
    def rates(self) -> tuple[Floats, Floats, Floats]:
        """Points s, and there the driver's and the problem's radians per unit of s.

        They stop where the driver is spent, since phases alone change no probability.
        """
        knots, grid = self.schedule.s, np.linspace(0, 1, 129)[1:-1]
        after = np.searchsorted(knots, grid)
        is_clear = np.minimum(knots[after] - grid, grid - knots[after - 1]) > 1e-3
        s = np.union1d(knots, grid[is_clear])
        a, b = self.schedule.at(s)
        x, z = self.time * a, self.time * self.local_field * b
        z = abs(z) + self.time * self.decay if self.decay else z
        driver_left = np.cumsum((_mean_size(x) * np.diff(s))[::-1])
        kept = 1 + max(int((driver_left > self.tol / 50).sum()), 1)
        return s[:kept], x[:kept], z[:kept]

    @cached_property
    def radians(self) -> float:
        """How far a typical qubit turns in the whole anneal."""
        s, x, z = self.rates
        return float(np.sum((_mean_size(x) + _mean_size(z)) * np.diff(s)))

    @cached_property
    def _effort(self) -> Floats:
        """The running share of steps: dense where rates are high and neither term is idle."""
        s, x, z = self.rates
        ds = np.diff(s)
        x_slope, z_slope = abs(np.diff(x)) / ds, abs(np.diff(z)) / ds
        x, z = _mean_size(x), _mean_size(z)
        rate = x + z + np.sqrt(x_slope + z_slope) + 1e-30
        mixing = (x + x_slope / rate) * (z + z_slope / rate) / rate**2
        effort = np.cumsum((rate * (mixing**0.12 + 0.05) + 0.5 * x) * ds)
        return np.concatenate([[0], effort / effort[-1]])

    def edges(self, steps: int, least_kink: float) -> Floats:
        """The ends of about `steps` steps, and of one more at each kink that matters.

        A kink's size is its change of slope times the step squared, in radians.
        """
        s, x, z = self.rates
        kinks = abs(np.diff(np.diff([x, z]) / np.diff(s))).sum(axis=0)
        lengths = np.minimum(np.diff(s) / np.maximum(np.diff(self._effort) * steps, 1e-300), 1)
        sizes = kinks * np.maximum(lengths[1:], lengths[:-1]) ** 2
        matters = (sizes > least_kink) & np.isin(s[1:-1], self.schedule.s)
        if self.smooth:  # many like kinks within one step are a curve, which the moments capture
            running, reach = np.cumsum([0, *kinks]), np.minimum(lengths[1:], lengths[:-1]) / 2
            around = np.searchsorted(s[1:-1], [s[1:-1] - reach, s[1:-1] + reach])
            matters &= 3 * kinks > running[around[1]] - running[around[0]]
        sharp = 1 + np.flatnonzero(matters)
        breaks = self._effort[np.concatenate([[0], sharp, [-1]])]
        counts = np.concatenate([[0], np.cumsum(np.ceil(np.diff(breaks) * steps - 1e-9).clip(1))])
        effort = np.interp(np.arange(counts[-1] + 1), counts, breaks)
        return np.unique(np.interp(effort, self._effort, s))

    def moments(self, edges: Floats) -> Floats:
        """(2, steps, MOMENTS): the Legendre series of b and of a in each step, times its length."""
        s, _, weights, firsts = self._quadrature(edges)
        a, b = self.schedule.at(s)
        pieces = np.einsum("kpn,pnm->kpm", np.stack([b, a]) * self.time, weights)
        return np.add.reduceat(pieces, firsts, axis=1)

    def by_point(self, edges: Floats, by_moment: Floats) -> Floats:
        """The transpose of `moments`, over the time: (2, steps, MOMENTS, rows) to (rows, a and b, points)."""
        (s, step, weights, _), knots = self._quadrature(edges), self.schedule.s
        left = (np.searchsorted(knots, s[:, 1], "right") - 1).clip(0, knots.size - 2)
        share = (s - knots[left, None]) / np.diff(knots)[left, None]
        found = np.zeros((knots.size, 2, by_moment.shape[-1]))
        for point, hat in ((left, 1 - share), (left + 1, share)):
            reach = np.einsum("pn,pnm->pm", hat, weights)
            np.add.at(found, point, np.einsum("pm,kpmr->pkr", reach, by_moment[::-1, step]))
        return found.T

    def _quadrature(self, edges: Floats) -> tuple[Floats, Integers, Floats, Integers]:
        """Steps, cut at the schedule's points: each piece's nodes, its step and its weights for each
        moment, and each step's first piece."""
        knots = self.schedule.s
        cuts = np.union1d(edges, knots[knots < edges[-1]])
        step = np.searchsorted(edges, cuts[:-1], "right") - 1
        half = np.diff(cuts)[:, None] / 2
        s = cuts[:-1, None] + half * (1 + _NODES)
        within = 2 * (s - edges[step, None]) / np.diff(edges)[step, None] - 1
        basis = legendre.legvander(within, MOMENTS - 1) * (2 * np.arange(MOMENTS) + 1)
        return s, step, basis * (half * _WEIGHTS)[:, :, None], np.searchsorted(cuts, edges[:-1])


def halved(edges: Floats) -> Floats:
    return np.union1d(edges, (edges[1:] + edges[:-1]) / 2)


def _mean_size(values: Floats) -> Floats:
    return (abs(values[1:]) + abs(values[:-1])) / 2
