"""Training reports, sweeps, comparisons, diagnostics, the paper and plots."""
