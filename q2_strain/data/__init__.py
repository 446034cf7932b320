"""Stored results: the result folder, its format versions, and their migrations."""
