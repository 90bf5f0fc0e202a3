"""Ways to solve an anneal. `base` is their interface, and `choice` picks the cheapest."""
