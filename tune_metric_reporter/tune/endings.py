"""Finds the trials that Tune has ended without telling any callback."""

from collections.abc import Collection

from ray.tune.experiment import Trial


def ended_silently(open_trials: Collection[Trial]) -> list[Trial]:
    """A stopper or time budget ends all trials at once, so the first one speaks for the rest."""
    if open_trials and next(iter(open_trials)).is_finished():
        return [trial for trial in open_trials if trial.is_finished()]
    return []
