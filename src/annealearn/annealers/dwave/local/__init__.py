"""A QPU for rehearsal: `model` imitates the chip, and `server` the service in front of it."""
