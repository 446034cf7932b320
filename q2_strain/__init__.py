"""Genes, lineages and pathways within a species that go with an outcome."""

__version__ = "0.2.0"
