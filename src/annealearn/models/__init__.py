"""Estimators, readouts, presets and model files."""

from annealearn.models.ridge import RidgeClassifierReadout, RidgeRegressorReadout
from annealearn.models.softmax import SoftmaxReadout

__all__ = ["RidgeClassifierReadout", "RidgeRegressorReadout", "SoftmaxReadout"]
