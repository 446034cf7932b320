"""The happi model: a gene's presence in genomes whose genes are detected imperfectly."""
