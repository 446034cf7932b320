"""Regression on all genes at once under the regularised horseshoe prior."""
