"""Run each from the repository's root, as `python -m benchmarks.NAME`. docs/speed.md has results."""
