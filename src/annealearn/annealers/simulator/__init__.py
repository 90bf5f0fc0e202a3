"""The closed-system simulator.

`solve` groups rows by strength, `planner` picks each group's layers from `methods` and `steps`
by trying them on `probes`, and `execute` runs them on `kernel`, which is built from `passes`.
"""
