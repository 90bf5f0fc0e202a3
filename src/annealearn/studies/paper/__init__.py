"""Reproduces arXiv:2601.09938: `runs` sweeps, `claims` judges, `figures` draws, `report` writes."""

from annealearn.studies.paper.report import reproduce_paper

__all__ = ["reproduce_paper"]
