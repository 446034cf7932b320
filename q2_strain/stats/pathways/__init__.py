"""The pathway model: a linear mixed model with crossed sample and pathway effects."""
