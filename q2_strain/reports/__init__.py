"""Figures and pages, drawn from result folders."""
