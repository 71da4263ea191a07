"""The logger for Weights & Biases."""
