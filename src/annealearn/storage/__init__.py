"""Atomic writes, archives, SQLite files and hashes of content."""
