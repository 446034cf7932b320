"""The statistical cores: arrays in, frozen dataclasses out."""
