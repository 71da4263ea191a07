"""Records what results alone do not tell about a trial, such as the run's metric."""


def record_this_run() -> None:
    """Call from a `setup` method. A run gets one recorder, however many of our objects it holds."""
