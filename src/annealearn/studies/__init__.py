"""Work that trains many models: reports, sweeps, comparisons and the paper, with their plots."""
