"""Laying problems out on a chip, and reading their spins back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annealearn.aliases import Floats, Integers, Spins
from annealearn.annealers.dwave.chip import Chip, Program, Qubits
from annealearn.compute import streams
from annealearn.compute.threads import row_slices
from annealearn.ising.graph import Graph


def time_as_run(nanoseconds: float, mode: str) -> float:
    """D-Wave rounds a standard anneal to 10 ns."""
    return float(round(nanoseconds, -1) if mode == "standard" else nanoseconds)


@dataclass(frozen=True)
class Experiment:
    """What must match for a measurement to be used again. `time` is in ns."""

    graph: Graph
    mode: str
    time: float
    spin_reversed: bool

    def __post_init__(self) -> None:
        object.__setattr__(self, "time", time_as_run(self.time, self.mode))

    def parameters(self, reads: int) -> dict[str, Any]:
        return {
            "num_reads": reads,
            "annealing_time": round(self.time / 1000, 12),
            # On, it would erase gamma and each row's magnitude.
            "auto_scale": False,
            "answer_mode": "histogram",
        } | ({"fast_anneal": True} if self.mode == "fast" else {})


@dataclass(frozen=True, eq=False)
class Batch:
    """Problems that share one submission. Each array has a row for each problem."""

    experiment: Experiment
    reads: int
    keys: streams.Keys
    terms: Floats
    places: Qubits
    signs: NDArray[np.int8]  # -1 for a qubit that is programmed and read upside down

    def program(self) -> Program:
        graph = self.experiment.graph
        ends = graph.ends
        J = self.terms[:, : graph.n_edges] * self.signs[:, ends].prod(axis=2)
        h = self.terms[:, graph.n_edges :] * self.signs + 0.0
        return Program(
            self.places.ravel(), h.ravel(), self.places[:, ends].reshape(-1, 2), J.ravel()
        )

    def seconds(self, chip: Chip) -> float:
        return chip.seconds(self.places.size, self.experiment.parameters(self.reads))

    def spins(self, answer: dict[str, Any]) -> Spins:
        """(problems, reads, qubits), in an order in which any first few reads are a fair sample."""
        from dwave.cloud.coders import decode_qp_numpy

        decoded = decode_qp_numpy({"type": "ising", "answer": dict(answer)})
        # The service merges equal reads and sorts them by energy.
        reads = np.arange(len(decoded["solutions"])).repeat(decoded["num_occurrences"])
        reads = reads[streams.split(self.keys[:1], reads.size).argsort()]
        found = decoded["solutions"].take(self.places, axis=1)[reads] * self.signs
        return np.asarray(found, np.int8).swapaxes(0, 1)


def lay_out(
    experiment: Experiment,
    keys: streams.Keys,
    terms: Floats,
    wanted: Integers,
    chip: Chip,
    places: Qubits,
    rounds: int,
    salt: int,
) -> list[Batch]:
    """Batches that give each problem its `wanted` reads, in at least `rounds` separate runs.

    Every place has its own calibration error, so places follow a hash of the key: never the
    label, nor the order of the rows.
    """
    batches = []
    for total in np.unique(wanted[wanted > 0]).tolist():
        chosen = np.flatnonzero(wanted == total)
        # Even shares, so that no submission is nearly empty and all can take as many reads.
        size = -(-chosen.size // -(-chosen.size // len(places)))
        most = chip.most_reads(size * places.shape[1], experiment.parameters(1))
        count = min(max(rounds, -(-total // max(most, 1))), total)
        for turn in range(count):
            random = np.random.default_rng([salt, total, turn])
            order = chosen[streams.split(keys[chosen], 1, int(random.integers(2**62))).argsort()]
            for some in (order[part] for part in row_slices(order.size, size)):
                where = places[random.permutation(len(places))[: some.size]]
                signs = random.choice(
                    np.array([1, -1][: 1 + experiment.spin_reversed], np.int8), where.shape
                )
                reads = (total + turn) // count
                batches.append(Batch(experiment, reads, keys[some], terms[some], where, signs))
    return batches
