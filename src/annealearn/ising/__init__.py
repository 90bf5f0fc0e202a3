"""What is annealed: graphs, schedules and batches of problems. All are immutable values."""
