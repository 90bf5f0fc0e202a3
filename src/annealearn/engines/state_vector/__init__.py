"""The engine that holds all 2^N amplitudes.

`solve` groups rows by strength, `planner` picks each group's layers from `methods` and `steps`
by trying them on `probes`, and `execute` runs them on `kernel`, which is built from `passes`.
`states` runs the same kernel where amplitudes go in or come out, and `gradient` runs `adjoint`.
"""
