"""Readers of the files that other tools write. Each refuses a bad file with a ValueError."""
