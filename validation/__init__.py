"""Seeded simulations and real data, beside the published figures."""
