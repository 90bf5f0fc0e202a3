"""Running on D-Wave hardware, and rehearsing it. Needs the `dwave` extra."""

from annealearn.annealers.dwave.annealer import DWaveAnnealer
from annealearn.annealers.dwave.campaign import Estimate
from annealearn.annealers.dwave.errors import BudgetError, QPUError
from annealearn.annealers.dwave.local.server import LocalQPU
from annealearn.studies.hardware import estimate, fit_record, summarise_record

__all__ = [
    "BudgetError",
    "DWaveAnnealer",
    "Estimate",
    "LocalQPU",
    "QPUError",
    "estimate",
    "fit_record",
    "summarise_record",
]
