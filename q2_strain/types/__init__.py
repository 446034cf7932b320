"""Semantic types, formats and transformers."""
