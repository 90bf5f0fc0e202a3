"""D-Wave hardware. Ocean is imported only when it is used.

`annealer` is the interface. `campaign` decides what is still to measure and sees it through, with
`batches` to fill the chip, `record` to remember and `service` to talk to D-Wave. `local` is a
stand-in for that service.
"""
