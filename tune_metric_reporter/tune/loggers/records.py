"""Records what results alone do not tell about a trial, such as the run's metric."""

from typing import Any


def record_this_run(state: dict[str, Any] | None = None) -> None:
    """Call from a `setup` method. A run gets one recorder, however many of our objects it holds."""
