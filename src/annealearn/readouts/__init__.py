"""Linear models on annealed features. `annealearn.models` offers the public ones."""
