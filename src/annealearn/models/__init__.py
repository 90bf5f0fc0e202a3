"""Estimators, readouts, presets and model files."""

from annealearn.readouts.ridge import RidgeClassifierReadout, RidgeRegressorReadout
from annealearn.readouts.softmax import SoftmaxReadout

__all__ = ["RidgeClassifierReadout", "RidgeRegressorReadout", "SoftmaxReadout"]
