"""Plumbing: compiling, threads, seeds, progress, and files on a disk that may fill."""
