"""Reading, typing and writing tables, for Python and the command line alike."""
