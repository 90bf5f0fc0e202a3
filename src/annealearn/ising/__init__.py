"""What is annealed and what comes of it: graphs, schedules, problems, requests and results."""
