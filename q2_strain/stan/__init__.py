"""The Stan programs and their runner."""
