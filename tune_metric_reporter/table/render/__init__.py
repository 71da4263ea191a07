"""Turns standings into lines that fit a width."""
