"""Logging for a training loop that Tune does not run."""

from .logger import RunLogger

__all__ = ["RunLogger"]
