"""Who anneals. Every annealer meets the small interface in `base`."""
