"""Each model from its data to its result tables, without the framework."""
