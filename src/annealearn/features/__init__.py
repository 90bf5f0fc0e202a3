"""Encoders, observables and scaling. They do not know which annealer runs."""
