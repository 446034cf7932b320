"""Pathway effects: from the joined tables to a StrainPathwayEffects."""
