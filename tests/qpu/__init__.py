"""Ocean's real client against the local QPU. Nothing here leaves 127.0.0.1."""
