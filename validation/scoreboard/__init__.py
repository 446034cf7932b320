"""Hundreds of messy studies through the public actions: the false claims, and the power."""
