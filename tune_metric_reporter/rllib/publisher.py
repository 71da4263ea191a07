"""Turns the records from env runners into figures. Runs on the algorithm."""

from collections.abc import Iterable, Mapping
from typing import Any

from .figures import write_figures
from .health import TrackHealth
from .track import Track
from .transport import ENV_RUNNERS, EVALUATION, Parcel, make_route


class Publisher:
    """Adds each track's figures to the algorithm's results.

    `policies` are reported from the start; any other from its first episode. `logger` is the
    algorithm's `MetricsLogger`, or None on the old API stack.
    """

    def __init__(self, tracks: Mapping[str, Track], policies: Iterable[str], logger: Any) -> None:
        self._health = {name: TrackHealth(name, track) for name, track in tracks.items()}
        self._policies = set(policies)
        self._route = make_route(tracks, logger)
        self._is_new_stack = logger is not None
        self._fresh_evaluation: dict[str, Any] | None = None

    def publish_evaluation(self, evaluation: dict[str, Any]) -> None:
        section = self._fresh_evaluation = evaluation.setdefault(ENV_RUNNERS, {})
        self._publish(section, self._route.take(section, is_evaluation=True))

    def publish_iteration(self, result: dict[str, Any]) -> None:
        training = result.setdefault(ENV_RUNNERS, {})
        self._publish(training, self._route.take(training, is_evaluation=False))
        evaluation = result.get(EVALUATION, {}).get(ENV_RUNNERS)
        if evaluation is not None and not self._is_fresh(evaluation):
            # RLlib is repeating an evaluation, so its figures become a gap. In a copy, because
            # Ray 2.23 repeats the very dict that an earlier result holds.
            repeat = dict(evaluation)
            self._route.discard(repeat)
            self._publish(repeat, [], fresh=False)
            result[EVALUATION] = {**result[EVALUATION], ENV_RUNNERS: repeat}
        self._fresh_evaluation = None
        self._route.end_iteration()

    def _is_fresh(self, evaluation: dict[str, Any]) -> bool:
        """Whether a result's evaluation is the one whose figures were published just now."""
        if self._is_new_stack:
            # On Ray 2.40 the result holds a copy. A repeat comes from RLlib's logger, which
            # never has our figures.
            return all(name in evaluation.get("hist_stats", ()) for name in self._health)
        return evaluation is self._fresh_evaluation

    def _publish(self, section: dict[str, Any], parcels: list[Parcel], fresh: bool = True) -> None:
        # The old stack's count includes episodes whose env crashed.
        finished = fresh and section.get("num_episodes", 0) > section.get("num_faulty_episodes", 0)
        for name, health in self._health.items():
            records = [parcel[name] for parcel in parcels]
            health.check(records, finished)
            self._policies.update(policy for record in records for policy in record["by_policy"])
            write_figures(section, name, records, sorted(self._policies))
