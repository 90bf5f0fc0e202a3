"""Measures of an anneal. `annealearn.diagnostics` offers them."""
