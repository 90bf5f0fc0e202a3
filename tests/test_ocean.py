import unittest

import numpy as np
import pytest

pytest.importorskip("dimod")

import dimod.testing

from annealearn import Graph, Schedule, Simulator, anneal
from annealearn.ocean import CoherentSampler
from tests.reference import chi_squared_p_value

CHIP = Schedule.device("Advantage_system7.1")


@dimod.testing.load_sampler_bqm_tests(CoherentSampler)
class TestCoherentSampler(unittest.TestCase):
    def test_api(self):
        dimod.testing.assert_sampler_api(CoherentSampler())

    def test_reads_follow_the_anneal(self):
        h, J = {"a": 0.3, (0,): -0.1, 7: 0.05, "apart": -0.2}, {("a", 7): 0.2, (7, (0,)): -0.4}
        reads = CoherentSampler(CHIP).sample_ising(
            h, J, num_reads=20_000, annealing_time=0.002, seed=0
        )
        spins = reads.record.sample[:, [reads.variables.index(name) for name in h]]
        counts = np.bincount((spins < 0) @ [8, 4, 2, 1], minlength=16)
        p = anneal(
            Graph([(0, 2), (2, 1)], 4),
            [list(J.values())],
            [list(h.values())],
            time=2,
            schedule=CHIP,
        )
        assert chi_squared_p_value(counts[None], p) > 1e-3


def test_a_reverse_anneal_as_ocean_asks_for_it():
    path, J = [(0, 1), (0.002, 0.35), (0.003, 1)], {("b", "a"): 0.3}
    reads = CoherentSampler(CHIP).sample_ising(
        {"a": 0.1, "b": 0, "c": 0.2},
        J,
        num_reads=20_000,
        anneal_schedule=path,
        initial_state={"a": 1, "b": 1, "c": -1},
        seed=0,
        auto_scale=False,
    )
    spins = reads.record.sample[:, [reads.variables.index(name) for name in "abc"]]
    p = Simulator(3, CHIP.along(path)).probabilities(
        Graph([(0, 1)], 3), [[0.3]], [[0.1, 0, 0.2]], start="001"
    )
    assert chi_squared_p_value(np.bincount((spins < 0) @ [4, 2, 1], minlength=8)[None], p) > 1e-3


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"auto_scale": True}, "not simulated"),
        ({"fast_anneal": False}, "not simulated"),
        ({"anneal_schedule": [(0, 0), (0.005, 0.4)]}, "must end at"),
        ({"anneal_schedule": [(0, 0), (1, 0.6), (2, 0.4), (3, 1)]}, "only a reverse"),
        ({"flux_biases": [0, 1e-4]}, "not simulated"),
        ({"h_gain_schedule": [(0, 0), (1, 1)]}, "not simulated"),
        ({"reinitialize_state": False}, "not simulated"),
        ({"initial_state": {0: 1}}, "needs both"),
        ({"anneal_schedule": [(0, 1), (1, 0.5), (2, 1)]}, "needs both"),
        ({"anneal_schedule": [(0, 1), (1, 0.5), (2, 1)], "initial_state": {}}, "needs a value"),
        ({"anneal_schedule": [(0, 0), (1, 1)], "annealing_time": 1}, "not both"),
    ],
)
def test_physics_that_would_be_ignored_is_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        CoherentSampler().sample_ising({0: 1}, {}, **parameters)
