"""Tables in and out, IDX files, named data sets and atomic writes. Knows no physics."""
