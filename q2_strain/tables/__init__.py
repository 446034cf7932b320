"""A table of genes or pathways, stored as BIOM and read one species at a time."""
