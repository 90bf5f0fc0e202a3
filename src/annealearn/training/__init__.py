"""Training an encoder through the anneal, together with a linear readout."""
