"""The phylogenetic generalised linear mixed model, at a cost linear in the tips."""
