"""Kernels for a species' genes × samples."""
