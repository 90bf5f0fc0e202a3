"""Measures of what an anneal does to a data set, and of what shots cost."""

from annealearn.features.observables import participation_ratio
from annealearn.studies.effective_time import EffectiveTime, effective_time
from annealearn.studies.participation import Participation, participation
from annealearn.studies.shots import ShotCurve, accuracy_against_shots, resolvable_capacity

__all__ = [
    "EffectiveTime",
    "Participation",
    "ShotCurve",
    "accuracy_against_shots",
    "effective_time",
    "participation",
    "participation_ratio",
    "resolvable_capacity",
]
