"""Coverage, the gene GLM, the horseshoe and trees from gene content."""
