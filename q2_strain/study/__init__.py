"""The metadata, and the analysis: the question that is put to the data."""
