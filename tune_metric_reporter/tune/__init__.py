"""Thin adapters between Ray Tune and the rest of the package."""
