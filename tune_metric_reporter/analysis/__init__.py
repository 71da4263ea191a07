"""Answers questions about stored experiments."""
