"""Compiled building blocks: vectors, threads, random streams and products. Knows no physics."""
