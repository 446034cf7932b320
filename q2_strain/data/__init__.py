"""Readers, species blocks, sample alignment, design matrices and result folders."""
