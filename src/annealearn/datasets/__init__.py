"""Labelled data from a name, a file or a folder, and how it is split."""
