"""Encoders, observables and scaling, and the pipeline that joins them to any annealer."""
