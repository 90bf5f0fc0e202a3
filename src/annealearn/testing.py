"""One conformance suite for annealers and engines, yours and the built-in ones alike.

Each check raises an AssertionError that says what is wrong. A `Refusal` is an allowed answer.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import stats
from scipy.integrate import solve_ivp
from sklearn.base import clone

from annealearn.aliases import Array, Complexes, Floats
from annealearn.annealers import draws
from annealearn.annealers.base import Annealer, Job
from annealearn.annealers.measured import exported_arrays
from annealearn.annealers.simulator import Simulator
from annealearn.engines.base import Engine
from annealearn.features.custom_encoder import CustomEncoder
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems, spins
from annealearn.ising.requests import AMPLITUDES, DISTRIBUTION, Refusal, Request, as_sites
from annealearn.ising.results import Result
from annealearn.ising.schedule import Schedule

__all__ = ["check_annealer", "check_engine"]

_SITES = np.array([(2, 0), (1, 2)])
_GRAPHS = [Graph.chain(4), Graph.ring(4), Graph([(3, 0), (1, 2)], 5)]
_SHOTS = 2000


def check_engine(engine: Engine | str, tol: float = 1e-4) -> None:
    """Compare each kind of answer with SciPy's DOP853, on small graphs, schedules and starts.

    Parameters
    ----------
    engine : Engine, or the name of a built-in one
    tol : float

    Examples
    --------
    >>> check_engine("state vector")
    """
    answered, table = 0, Schedule.from_table([0, 0.4, 1], [0.6, 0.3, 0], [0, 0.3, 0.4])
    for graph, schedule, start in zip(
        _GRAPHS * 2, [None, table] * 3, [None] * 4 + ["0110", "01101"], strict=True
    ):
        problems = _problems(graph, has_fields=schedule is None or start is not None).starting_from(
            start
        )
        simulator = Simulator(1.5, schedule, tol=tol, engine=engine)
        states = _reference(problems, schedule or Schedule.linear(), 1.5)
        p = np.asarray(abs(states) ** 2, np.float64)
        for name, ask, error in _questions(simulator, states, p):
            with suppress(Refusal):
                found = ask(graph, problems.couplings, problems.fields, start=start)
                _require(
                    (worst := error(found).max()) <= tol,
                    f"{name} on {graph!r} are off by {worst:.2g}",
                )
                alone = ask(graph, problems.couplings[-1:], problems.fields[-1:], start=start)
                _require(np.array_equal(alone[0], found[-1]), f"{name} depend on the other rows")
                answered += 1
        with suppress(Refusal):
            reads = simulator.samples(
                graph, problems.couplings, problems.fields, shots=_SHOTS, seed=0, start=start
            )
            _check_counts(
                np.array([np.bincount(x, minlength=p.shape[1]) for x in _outcomes(reads)]), p
            )
            answered += 1
    _require(answered, "it refused everything")


def check_annealer(
    annealer: Annealer | Callable[[dict[str, Array]], Annealer],
    expected: Callable[[Problems], Floats] | None = None,
    fields: bool = True,
) -> None:
    """Check shapes, bit order and signs, that answers agree with each other, and that reruns do.

    Parameters
    ----------
    annealer : Annealer
        Or a function that makes one from the arrays that `export_problems` gives. It must favour
        low energies, and take 2,000 shots of small native graphs.
    expected : callable, optional
        The exact distributions that it should follow at its first time.
    fields : bool
        Whether the problems may have fields.

    Examples
    --------
    >>> check_annealer(Simulator(time=4, readout_error=0.01))
    """
    answered = 0
    for graph in _GRAPHS:
        problems = _problems(graph, fields)
        for request in _requests():
            encoder = CustomEncoder(graph, np.asarray).fit(problems.terms)
            job = Job(
                problems.terms,
                draws.training_keys(problems.terms),
                encoder,
                request,
                0,
                "diagnosis",
            )
            own = (
                clone(annealer)
                if isinstance(annealer, Annealer)
                else annealer(exported_arrays(job))
            )
            with suppress(Refusal):
                own.check(graph, request)
                p = _distributions(own, job)
                _require(
                    np.allclose(p[::-1], _distributions(own, job.part(slice(None, None, -1)))),
                    "a row's answer changes with the order of the rows, or between runs",
                )
                _check_physics(problems, p, request.shots, expected)
                answered += 1
    _require(answered, "it refused everything")


def _problems(graph: Graph, has_fields: bool) -> Problems:
    random = np.random.default_rng(graph.n_edges)
    J, h = (
        random.choice([-1, 1], (4, n)) * random.uniform(0.1, 0.5, (4, n))
        for n in (graph.n_edges, graph.n_qubits)
    )
    return Problems.checked(graph, J, h * has_fields)


def _requests() -> Iterator[Request]:
    wanted = DISTRIBUTION | Request(sites=as_sites(_SITES))
    yield from (wanted, wanted | AMPLITUDES, wanted | Request(shots=_SHOTS))
    yield wanted | Request(samples=True, shots=_SHOTS)


def _questions(
    simulator: Simulator, states: Complexes, p: Floats
) -> Iterator[tuple[str, Callable[..., Array], Callable[[Array], Floats]]]:
    yield "probabilities", simulator.probabilities, lambda x: abs(x - p).sum(axis=1) / 2
    yield "amplitudes", simulator.amplitudes, lambda x: np.linalg.norm(x - states, axis=1)
    yield (
        "marginals",
        partial(simulator.marginals, sites=_SITES),
        lambda x: abs(x - _marginals(p)).sum(axis=2) / 2,
    )


def _distributions(annealer: Annealer, job: Job) -> Floats:
    """After checking that each result agrees with itself."""

    def checked(results: list[Result], rows: Array) -> Floats:
        _require(len(results) == len(annealer.times()), "it needs one result for each time")
        p, request = results[0].distribution(), job.request
        _require(p.shape[1:] == (2**job.graph.n_qubits,), f"distributions have shape {p.shape}")
        _require(p.min() >= 0 and np.allclose(p.sum(axis=1), 1), "distributions must add up to 1")
        _require(
            np.allclose(results[0].marginals(_SITES), _marginals(p)),
            "marginals disagree with the distribution",
        )
        if request.amplitudes:
            _require(
                np.allclose(abs(results[0].amplitudes()) ** 2, p),
                "amplitudes disagree with the distribution",
            )
        if request.samples:
            reads = results[0].reads()
            _require(
                reads.shape == (len(p), _SHOTS, job.graph.n_qubits),
                f"reads have shape {reads.shape}",
            )
            _require((abs(reads) == 1).all(), "reads must be +1 or -1")
        return p

    rows, blocks = zip(*annealer.run(job, checked), strict=True)
    covered = [row for some in rows for row in range(len(job.rows))[some]]
    _require(
        covered == list(range(len(job.rows))) == list(range(sum(map(len, blocks)))),
        "chunks must cover the rows in order",
    )
    return np.concatenate(blocks)


def _check_physics(
    problems: Problems, p: Floats, shots: int | None, expected: Callable[[Problems], Floats] | None
) -> None:
    energies = _energies(problems)
    _require(
        ((p * energies).sum(axis=1) < -0.1 * energies.std(axis=1)).all(),
        "it does not favour low energies. Qubit 0 is the top bit, bit 0 is +1, and E = Σ J ZZ + Σ h Z",
    )
    if expected is not None and shots is not None:
        _check_counts(p * shots, expected(problems))
    elif expected is not None:
        _require(
            abs(p - expected(problems)).sum(axis=1).max() < 2e-3,
            "it strays from the expected distributions",
        )


def _check_counts(counts: Floats, p: Floats) -> None:
    """A chi-squared test, with each row's rare outcomes pooled."""
    is_rare = p * _SHOTS < 5
    seen, wanted = (np.c_[x * ~is_rare, (x * is_rare).sum(axis=1)] for x in (counts, p * _SHOTS))
    statistic = ((seen - wanted) ** 2 / np.maximum(wanted, 1)).sum()
    _require(
        stats.chi2.sf(statistic, (wanted > 0).sum() - len(p)) > 1e-5,
        "its shots do not follow the distribution",
    )


def _outcomes(reads: Array) -> Array:
    return np.asarray((reads < 0) @ (1 << np.arange(reads.shape[-1])[::-1]))


def _marginals(p: Floats) -> Floats:
    outcomes = _outcomes(spins(p.shape[1].bit_length() - 1)[:, _SITES])
    return np.asarray(np.einsum("px,xso->pso", p, np.eye(4)[outcomes]))


def _energies(problems: Problems) -> Floats:
    z = spins(problems.graph.n_qubits)
    return np.asarray(
        problems.couplings @ z[:, problems.graph.ends].prod(axis=2).T + problems.fields @ z.T
    )


def _reference(problems: Problems, schedule: Schedule, time: float) -> Complexes:
    energies, states = _energies(problems), problems.start_amplitudes()
    flips = np.arange(states.shape[1]) ^ (1 << np.arange(problems.graph.n_qubits))[:, None]

    def slope(s: float, flat: Complexes) -> Complexes:
        (a, b), psi = schedule.at(s), flat.reshape(energies.shape)
        return np.asarray(-1j * time * (b * energies * psi - a * psi[:, flips].sum(axis=1))).ravel()

    for span in pairwise(schedule.s):
        states = solve_ivp(slope, span, states.ravel(), "DOP853", rtol=1e-12, atol=1e-13).y[:, -1]
    return states.reshape(energies.shape)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)
