"""The interfaces to write against, for an encoder, an annealer or an engine of your own."""

from annealearn.annealers.base import Annealer
from annealearn.engines.base import Engine
from annealearn.features.encoder import Encoder
from annealearn.ising.problems import Problems
from annealearn.ising.requests import Refusal, Request
from annealearn.ising.results import Distributions, Reads, States

__all__ = [
    "Annealer",
    "Distributions",
    "Encoder",
    "Engine",
    "Problems",
    "Reads",
    "Refusal",
    "Request",
    "States",
]
