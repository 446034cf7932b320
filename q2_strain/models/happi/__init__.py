"""happi over a table: gene enrichment in genomes of uneven quality."""
