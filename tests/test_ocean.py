import unittest

import numpy as np
import pytest

pytest.importorskip("dimod")

import dimod.testing

from annealearn import Graph, Schedule, anneal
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
