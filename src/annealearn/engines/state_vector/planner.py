"""Chooses the fewest layers that keep every row of a given strength within `tol`.

Solving each row twice would halve the speed. Instead, ever longer candidates are tried on probes
against a converged solution, and the first that passes with a margin is cached.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from annealearn.aliases import Floats
from annealearn.engines.state_vector.counterkicks import LEAST_STEPS, Counterkicks, stored_fit
from annealearn.engines.state_vector.execute import Plan, execute
from annealearn.engines.state_vector.methods import (
    FOURTH_ORDER,
    SIXTH_ORDER,
    Method,
    linear_methods,
)
from annealearn.engines.state_vector.probes import make_probes
from annealearn.engines.state_vector.steps import Timeline, halved
from annealearn.engines.state_vector.strength import NORM
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems
from annealearn.ising.schedule import Schedule

MOST_RADIANS = 1e5
# From here down, the sixth-order method is the cheaper one.
TIGHT_TOL = 1e-5
# Keeps tan β, and the state's growth within a layer, moderate.
_LARGEST_ROTATION = 0.9
_MOST_POINTS_TAKEN_AS_KINKS = 100
_LEAST_STEPS_A_RADIAN = 0.85
_STEPS_A_RADIAN = 1.08  # with counterkicks, at a tol of 1e-4, fewer hardly ever pass


def checked_timeline(
    graph: Graph, schedule: Schedule, time: float, strength: float, tol: float, decay: float = 0.0
) -> Timeline:
    """Refuses an anneal that is too long to simulate, or to simulate within `tol`."""
    # Clipped only so that the sums stay finite on the way to the refusal.
    local_field = min(strength, 1e50) / min(graph.n_qubits, 8) ** (1 / NORM)
    timeline = Timeline(schedule, min(time, 1e50), local_field, tol, decay=min(decay, 1e50))
    if timeline.radians > MOST_RADIANS:
        raise ValueError(
            f"time={time:g}{' ' * bool(schedule.time_unit)}{schedule.time_unit} with these "
            f"couplings, fields and rates turns a qubit through {timeline.radians:.2g} radians, and the "
            f"limit is {MOST_RADIANS:.0e}; shorten the anneal or weaken the terms"
        )
    if tol < (floor := rounding_floor(np.float64, graph, timeline)):
        raise ValueError(
            f"tol={tol:g} cannot be met: rounding limits an anneal this long to {floor:.1e}"
        )
    return timeline


def is_smooth(schedule: Schedule) -> bool:
    """Whether its points sample a curve, and are not each a kink."""
    return schedule.s.size > _MOST_POINTS_TAKEN_AS_KINKS


def rounding_floor(dtype: type, graph: Graph, timeline: Timeline) -> float:
    """About five times the rounding error, which grows with the layers and their angles."""
    return float(np.finfo(dtype).eps) * math.sqrt(graph.n_qubits + 4) * (40 + timeline.radians)


@lru_cache(maxsize=512)
def plan_anneal(
    graph: Graph, mirrored: bool, schedule: Schedule, time: float, strength: float, tol: float
) -> Plan:
    timeline = checked_timeline(graph, schedule, time, strength, tol)
    make_trial = partial(StateTrial, graph, mirrored, strength)
    is_chip = mirrored and is_smooth(schedule) and tol > TIGHT_TOL and Counterkicks.suit(timeline)
    found = _fewest_counterkicks(timeline, make_trial) if is_chip else None
    angles, dtype = found or fewest_layers(timeline, make_trial)
    return _shared_plan(angles.tobytes(), graph.n_qubits, dtype, mirrored)


@lru_cache(maxsize=512)
def _shared_plan(angles: bytes, qubits: int, dtype: type, mirrored: bool) -> Plan:
    """Strengths that need the same layers share a plan, and so fill the lanes."""
    return Plan.from_angles(np.frombuffer(angles).reshape(-1, 2), qubits, dtype, mirrored)


def fewest_layers(
    timeline: Timeline, make_trial: Callable[[Timeline, type], "Trial"]
) -> tuple[Floats, type]:
    """(γ, β) for each layer, and the precision to use."""
    schedule, tol = timeline.schedule, timeline.tol
    is_linear = schedule.s.size == 2 and schedule.a[1] == schedule.b[0] == 0
    is_dense = is_smooth(schedule)
    for dtype, smooth in dict.fromkeys(
        [(np.float32, is_dense), (np.float64, is_dense), (np.float64, False)]
    ):
        trial = make_trial(replace(timeline, smooth=smooth), dtype)
        if tol < trial.rounding_floor() or not trial.converge():
            continue
        has_fitted = is_linear and not timeline.decay and linear_methods(tol)
        angles = _first_linear_method(trial) if has_fitted else None
        if angles is not None or (angles := _fewest_steps(trial)) is not None:
            return angles, dtype
    raise ValueError(f"tol={tol:g} cannot be met for this anneal, even in float64; loosen it")


class Trial:
    """Probes, and their converged distributions."""

    def __init__(self, timeline: Timeline, dtype: type) -> None:
        self.timeline, self.dtype = timeline, dtype

    def layers(self, method: Method, edges: Floats) -> Floats:
        """What `solve` takes for these steps. Its first columns are γ and β."""
        return method.angles(self.timeline.moments(edges))

    def solve(self, angles: Floats) -> list[Floats]:
        """For each kind of probe, (probes, outcomes)."""
        raise NotImplementedError

    def worst(self, errors: list[Floats]) -> float:
        """The error to expect of the worst row that a user could bring."""
        raise NotImplementedError

    def rounding_floor(self) -> float:
        raise NotImplementedError

    def converge(self) -> bool:
        """Halve every step until it no longer matters. False if rounding gets in the way."""
        timeline = replace(self.timeline, tol=self.timeline.tol / 10)
        edges = timeline.edges(math.ceil(timeline.radians / 2 + 0.5), least_kink=timeline.tol)
        self.converged = self.solve(self.layers(SIXTH_ORDER, edges))
        for _ in range(3 if self.dtype is np.float32 else 9):
            edges, before = halved(edges), self.converged
            angles = self.layers(SIXTH_ORDER, edges)
            self.converged, self.converged_layers = self.solve(angles), len(angles)
            # A halving cuts a sixth-order error 64-fold, and a second-order one fourfold.
            if max(map(np.max, map(_distances, before, self.converged))) <= self.timeline.tol / 2:
                return True
        return False

    def excess(self, angles: Floats) -> float:
        """The worst error to expect, over `tol`."""
        if abs(angles[:, 1]).max() > _LARGEST_ROTATION:
            return math.inf
        errors = list(map(_distances, self.solve(angles), self.converged))
        return self.worst(errors) / self.timeline.tol


class StateTrial(Trial):
    def __init__(
        self, graph: Graph, mirrored: bool, strength: float, timeline: Timeline, dtype: type
    ) -> None:
        super().__init__(timeline, dtype)
        # Long anneals are costly to try, so they get smaller probes and a wider margin.
        is_costly = timeline.radians > (150 if timeline.tol > TIGHT_TOL else 20)
        probes = make_probes(graph, mirrored, qubits=6 if is_costly else 8)
        self.probes = [Problems(x.graph, strength * x.terms) for kind in probes for x in kind]
        self.graph, self.spread, self.mirrored = graph, len(probes.spread), mirrored
        # Errors add over qubits in quadrature. The strength's norm accounts for part of that.
        allowance = (graph.n_qubits / probes.spread[0].graph.n_qubits) ** (1 / 2 - 1 / NORM)
        margins = [allowance] * self.spread + [1.6 * allowance] * len(probes.uniform)
        # Lopsided rows resonate in a long anneal.
        margins += [min(max(timeline.radians / 15, 1.5), 3)]
        margins += [1.3 * graph.most_neighbours / x.graph.most_neighbours for x in probes.crowded]
        # The longer the anneal, the more a row's error hangs on its own energy gaps.
        resonance = 2 if is_costly else math.sqrt(1 + timeline.radians / 50)
        unevenness = 1.4 if self.spread > 1 else 1  # no one part stands for such a graph
        self.margins = resonance * unevenness * np.array(margins)

    def solve(self, angles: Floats) -> list[Floats]:
        found = []
        for probes in self.probes:
            qubits = probes.graph.n_qubits
            found.append(out := np.empty((len(probes), 2**qubits)))
            plan = Plan.from_angles(angles, qubits, self.dtype, self.mirrored)
            execute(plan, probes, np.arange(len(out)), out, threads=1)
        return found

    def worst(self, errors: list[Floats]) -> float:
        worst = [*map(_with_margin, errors[: self.spread]), *map(np.max, errors[self.spread :])]
        return float((self.margins * worst).max())

    def rounding_floor(self) -> float:
        return rounding_floor(self.dtype, self.graph, self.timeline)


def _with_margin(errors: Floats) -> float:
    """The wider the probes' errors spread, the further an unseen row may lie beyond them."""
    worst, typical = errors.max(), np.sort(errors)[len(errors) // 2]
    return float(1.3 * worst * min(worst / (typical + 1e-300), 25) ** 0.5)


def _distances(p: Floats, q: Floats) -> Floats:
    return np.asarray(abs(p - q).sum(axis=1) / 2)


def _first_passing(
    excess: Callable[[int], float], start: float, limit: int, order: int, tol: float
) -> int | None:
    """Raise a size until its excess is at most 1, by a little less than the order predicts."""
    size = math.ceil(start)
    while size <= limit:
        if (found := excess(size)) <= 1:
            return size
        most = 1.5 if found * tol > 1e-3 else 4  # large errors fall faster than the order says
        size = max(size + 1, int(size * min(max(found ** (1 / (order + 1)), 1.04), most)))
    return None


def _fewest_steps(trial: Trial) -> Floats | None:
    timeline = trial.timeline
    method = FOURTH_ORDER if timeline.tol > TIGHT_TOL else SIXTH_ORDER

    def angles(steps: int) -> Floats:
        return trial.layers(method, timeline.edges(steps, math.sqrt(timeline.tol) / 2))

    start = 0.1 + 2 * timeline.radians / len(method.rotation)
    limit = 4 * trial.converged_layers // len(method.rotation)
    steps = _first_passing(
        lambda n: trial.excess(angles(n)), start, limit, method.order, timeline.tol
    )
    return None if steps is None else angles(steps)


def _fewest_counterkicks(
    timeline: Timeline, make_trial: Callable[[Timeline, type], Trial]
) -> tuple[Floats, type] | None:
    """One fine solve of sixth order is enough to test against: the two agree only if both are right."""
    method, tol = Counterkicks(timeline, stored_fit()), timeline.tol
    fine = replace(timeline, smooth=True, tol=tol / 10)
    edges = fine.edges(math.ceil(0.8 * timeline.radians) + 10, least_kink=math.sqrt(tol) / 10)
    # Below the least density, rows can resonate with the steps in ways that the probes miss.
    density = max(_STEPS_A_RADIAN * (1e-4 / tol) ** 0.12, _LEAST_STEPS_A_RADIAN)
    start = max(timeline.radians * density, LEAST_STEPS)
    floor = (trial := make_trial(timeline, np.float32)).rounding_floor()
    trial.dtype = np.float32 if tol > floor / 3 else np.float64
    trial.converged = trial.solve(SIXTH_ORDER.angles(fine.moments(edges)))
    # A chip turns through most of its radians where the state hardly moves, so rounding is mild.
    for trial.dtype in [np.float32, np.float64] if tol > floor / 8 else [np.float64]:
        steps = _first_passing(
            lambda n: trial.excess(method.angles(n)), start, int(1.7 * start), 6, tol
        )
        if steps is not None:
            return method.angles(steps), trial.dtype
    return None


def _first_linear_method(trial: Trial) -> Floats | None:
    timeline, methods = trial.timeline, linear_methods(trial.timeline.tol)
    sizes = [len(method) for method in methods]
    scale = timeline.time * timeline.schedule.b[1], timeline.time * timeline.schedule.a[0]
    excess = lru_cache(lambda index: trial.excess(methods[index] * scale))

    def index_for(layers: int) -> int:
        return int(np.searchsorted(sizes, layers))

    start = 1 + 2 * timeline.radians
    layers = _first_passing(lambda n: excess(index_for(n)), start, sizes[-1], 9, timeline.tol)
    return None if layers is None else methods[index_for(layers)] * scale
