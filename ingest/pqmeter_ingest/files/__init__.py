"""Importing a file: its options, its unpacking, and the choice of a reader."""
