"""Seeded generators for the demo, examples, tests and benchmarks."""
