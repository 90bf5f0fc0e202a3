"""What an expert would write in place of `anneal`. Each peer is tuned on the rows that it is timed on.

A peer has no error control, so `tune` hands it the loosest setting that meets the tolerance on
those very rows. The splitting peers get Blanes and Moan's weights, float32, factored phases and,
in NumPy, the real rotation and the flip symmetry.
"""

from dataclasses import dataclass, replace
from functools import cache, reduce

import numpy as np
import scipy.sparse

from annealearn import Graph, Schedule
from annealearn.engines.state_vector.methods import FOURTH_ORDER, SIXTH_ORDER
from annealearn.engines.state_vector.steps import Timeline
from tests.reference import distance, spins, sum_of_x


@dataclass(frozen=True)
class Case:
    graph: Graph
    couplings: np.ndarray
    fields: np.ndarray
    time: float
    schedule: Schedule
    tol: float = 1e-4

    @property
    def real(self):
        return np.float32 if self.tol > 1e-5 else np.float64

    def first(self, rows):
        return replace(self, couplings=self.couplings[:rows], fields=self.fields[:rows])

    def batches(self, rows):
        terms = np.hstack([self.couplings, self.fields])
        return [terms[start : start + rows] for start in range(0, len(terms), rows)]


@cache
def _energy_tables(graph, fixed, real):
    """Matrices that turn terms into energies, with the shape in which each meets the state.

    Two small ones if no edge jumps the middle qubit, else one. `fixed` qubits at the top stay 0.
    """
    n, terms = graph.n_qubits, [*graph.edges, *((q,) for q in range(graph.n_qubits))]
    middle = (n + fixed) // 2
    spans = [(0, n)]
    if n > 5 and not any(min(term) < middle < max(term) for term in terms):
        spans = [(0, middle + 1), (middle, n)]
    tables, taken = [], set()
    for low, high in spans:
        z = spins(high - low)[: 2 ** (high - max(low, fixed))].astype(real)
        matrix = np.zeros((len(z), len(terms)), real)
        for k, term in enumerate(terms):
            if k not in taken and low <= min(term) and max(term) < high:
                taken.add(k)
                matrix[:, k] = z[:, np.subtract(term, low)].prod(axis=1)
        tables.append((matrix, (2 ** (max(low, fixed) - fixed), len(z), 2 ** (n - high))))
    return tables


def _unit_phases(angles):
    phases = np.empty(angles.shape, np.result_type(angles, np.complex64))
    np.cos(angles, out=phases.real)
    np.sin(angles, out=phases.imag)
    return phases


@cache
def _turn(beta, qubits, real, is_last):
    """exp(iβ ΣX) on a few qubits, which is real for amplitudes multiplied by i^|x|."""
    one = np.array([[np.cos(beta), np.sin(beta)], [-np.sin(beta), np.cos(beta)]])
    matrix = reduce(np.kron, [one] * qubits)
    return (np.kron(matrix.T, np.eye(2)) if is_last else matrix).astype(real)


@cache
def _start(qubits, real):
    quarter_turns = np.bitwise_count(np.arange(2**qubits)) % 4
    return np.array([1, 1j, -1, -1j], np.result_type(real, np.complex64))[quarter_turns, None]


def numpy_splitting(case, layers):
    """Rows on the last axis, and four qubits at a time as one real matrix product."""
    fixed = int(not case.fields.any() and case.graph.n_qubits > 1)
    n, real, results = case.graph.n_qubits - fixed, case.real, []
    groups = [len(group) for group in np.array_split(range(n), -(-n // 4))]
    start = _start(n, real)
    mirror = (1j * start**2 * (-1j) ** n).astype(start.dtype) if fixed else None
    for terms in case.batches(1 if n >= 15 else min(2**17 >> n, 2**12 if n < 6 else 256)):
        tables = [
            (matrix @ terms.T.astype(real), shape)
            for matrix, shape in _energy_tables(case.graph, fixed, real)
        ]
        state, other = np.empty((2, 2**n, len(terms)), start.dtype)
        state[:] = start
        for gamma, beta in layers:
            for energies, shape in tables:
                state.reshape(*shape, -1)[...] *= _unit_phases(-gamma * energies)[:, None]
            if fixed:
                state += (real(np.tan(beta)) * mirror) * state[::-1]
            above = 1
            for size in groups:
                source, target = (x.view(real).reshape(above, 2**size, -1) for x in (state, other))
                if source.shape[2] == 2:
                    np.matmul(
                        source.reshape(above, -1),
                        _turn(beta, size, real, True),
                        out=target.reshape(above, -1),
                    )
                else:
                    np.matmul(_turn(beta, size, real, False), source, out=target)
                state, other, above = other, state, above << size
        squares = (state.real**2 + state.imag**2).T
        results.append(np.hstack([squares, squares[:, ::-1]]) if fixed else squares)
    return _normalised(results)


def lightning(case, layers):
    """PennyLane-Lightning's state vector through its bindings, with the phases done in NumPy."""
    from pennylane_lightning import lightning_qubit_ops as ops

    n, real, results = case.graph.n_qubits, case.real, []
    device = (ops.StateVectorC64 if real is np.float32 else ops.StateVectorC128)(n)
    state, wires = np.empty(2**n, np.result_type(real, np.complex64)), [[q] for q in range(n)]
    minus_gammas, tables = -np.array(layers, real)[:, :1], _energy_tables(case.graph, 0, real)
    for terms in np.hstack([case.couplings, case.fields]).astype(real):
        phases = [
            (state.reshape(shape), _unit_phases(minus_gammas * (matrix @ terms))[..., None])
            for matrix, shape in tables
        ]
        state[:] = 2 ** (-n / 2)
        for k, (_, beta) in enumerate(layers):
            for view, table in phases:
                view *= table[k]
            device.updateData(state)
            angle = [-2 * beta]
            for wire in wires:
                device.RX(wire, False, angle)
            device.getState(state)
        results.append((state.real**2 + state.imag**2)[None])
    return _normalised(results)


@cache
def _qutip_parts(qubits, rows, schedule, time):
    import qutip

    # Shifting each term so that the state's energy stays near zero saves the solver steps.
    driver = qubits * scipy.sparse.identity(2**qubits) - sum_of_x(qubits)
    stacked = qutip.Qobj(scipy.sparse.kron(scipy.sparse.identity(rows), driver, "csr")).to("csr")
    # The last piece is extended, since the solver may look past the end.
    times = np.r_[schedule.s, 2] * time
    extended = [
        np.r_[x, x[-1] + (x[-1] - x[-2]) / (1 - schedule.s[-2])] for x in (schedule.a, schedule.b)
    ]
    return stacked, [qutip.coefficient(x, tlist=times, order=1) for x in extended]


def qutip_solver(case, setting):
    """QuTiP's SESolver with compiled coefficients, small rows stacked into one block-diagonal solve."""
    import qutip

    (method, shift, amplitudes, rtol), n, results = setting, case.graph.n_qubits, []
    options = {
        "method": method,
        "rtol": rtol,
        "atol": rtol / 2 ** (n / 2),
        "normalize_output": False,
        "nsteps": 10**6,
    }
    for terms in case.batches(max(amplitudes >> n, 1)):
        tables = _energy_tables(case.graph, 0, np.float64)
        E = sum(
            np.broadcast_to((terms @ m.T)[:, None, :, None], (len(terms), *shape)).reshape(
                len(terms), -1
            )
            for m, shape in tables
        )
        E = (E - shift * E.min(axis=1, keepdims=True)).ravel()
        driver, (a, b) = _qutip_parts(n, len(terms), case.schedule, case.time)
        problem = qutip.Qobj(scipy.sparse.dia_matrix((E[None], [0]), (E.size, E.size)))
        solver = qutip.SESolver(
            qutip.QobjEvo([[driver, a], [problem, b]], compress=False), options=options
        )
        solver.start(qutip.Qobj(np.full(E.size, 2 ** (-n / 2), complex)), 0)
        results.append(abs(solver.step(case.time).full().reshape(len(terms), -1)) ** 2)
    return _normalised(results)


def _normalised(results):
    squares = np.vstack(results)
    return squares / squares.sum(axis=1, keepdims=True)


def splitting_layers(case, steps):
    """Even steps on the linear schedule. On a chip's, the graded steps that `anneal` uses."""
    timeline = Timeline(case.schedule, case.time, 1.0, case.tol, smooth=True)
    edges = (
        timeline.edges(steps, np.inf) if case.schedule.time_unit else np.linspace(0, 1, steps + 1)
    )
    method = FOURTH_ORDER if case.real is np.float32 else SIXTH_ORDER
    return method.angles(timeline.moments(edges)).tolist()


def tune_splitting(case, truth, steps=1):
    with np.errstate(all="ignore"):  # far too few steps overflow
        while (
            not distance(numpy_splitting(case, splitting_layers(case, steps)), truth).max()
            <= case.tol
        ):
            steps += 1 + steps // 30
    return splitting_layers(case, steps)


def tune_qutip(case, truth):
    """For each of its best methods, shifts and batch sizes, the loosest tolerance that passes."""
    settings, most = [], len(case.fields) << case.graph.n_qubits
    for method, shift in [("tsit5", 0.3), ("tsit5", 0.6), ("vern7", 0.3)]:
        for amplitudes in {min(max(2**k, 2**case.graph.n_qubits), most) for k in (10, 12, 14)}:
            rtol = case.tol
            while (
                distance(qutip_solver(case, (method, shift, amplitudes, rtol)), truth).max()
                > case.tol
            ):
                rtol /= 1.8
            settings.append((method, shift, amplitudes, rtol))
    return settings
