import numpy as np

from annealearn import (
    AnnealFeatures,
    Graph,
    Schedule,
    Tiles,
)
from annealearn.qpu import (
    DWaveAnnealer,
)

KITE = Graph([(2, 0), (0, 1), (1, 2), (3, 1), (3, 4)])
CHIP = Schedule.device("Advantage_system7.1", 0.8)
X = np.random.RandomState(0).normal(size=(40, 12))


def features(qpu, graph=KITE, shots=100, fields=False, gamma=0.8, tiles=1, **settings):
    annealer = DWaveAnnealer(**{"budget": 10, "config_file": qpu.config_file} | settings)
    encoder = Tiles(graph, tiles, gamma=gamma, offset=0.1, fields=fields)
    return AnnealFeatures(encoder, annealer, observables="outcomes", shots=shots, scaling=None)
