"""Swaps the records in RLlib's results for figures. Runs on the algorithm."""

from collections.abc import Iterable, Mapping
from typing import Any

from .figures import write_figures
from .health import TrackHealth
from .track import Track
from .transport import ENV_RUNNERS, EVALUATION, Parcel, Route


class Publisher:
    """`policies` are reported from the start; any other from its first episode."""

    def __init__(self, tracks: Mapping[str, Track], policies: Iterable[str], route: Route) -> None:
        self._health = {name: TrackHealth(name, track) for name, track in tracks.items()}
        self._policies = set(policies)
        self._route = route
        self._fresh_evaluation: dict[str, Any] | None = None

    def publish_evaluation(self, evaluation: dict[str, Any]) -> None:
        section = self._fresh_evaluation = evaluation.setdefault(ENV_RUNNERS, {})
        self._publish(section, self._route.take_evaluation(section))

    def publish_iteration(self, result: dict[str, Any]) -> None:
        training = result.setdefault(ENV_RUNNERS, {})
        self._publish(training, self._route.take(training))
        evaluation = result.get(EVALUATION, {}).get(ENV_RUNNERS)
        if evaluation is not None and evaluation is not self._fresh_evaluation:
            # RLlib is repeating an evaluation, so its figures become a gap. In a copy, because
            # Ray 2.23 repeats the very dict that an earlier result holds.
            repeat = dict(evaluation)
            self._publish(repeat, self._route.take(repeat), fresh=False)
            result[EVALUATION] = {**result[EVALUATION], ENV_RUNNERS: repeat}
        self._fresh_evaluation = None
        self._route.clear()

    def _publish(self, section: dict[str, Any], parcels: list[Parcel], fresh: bool = True) -> None:
        # The old stack's count includes episodes whose env crashed.
        finished = fresh and section.get("num_episodes", 0) > section.get("num_faulty_episodes", 0)
        for name, health in self._health.items():
            records = [parcel[name] for parcel in parcels]
            health.check(records, finished)
            self._policies.update(policy for record in records for policy in record["by_policy"])
            write_figures(section, name, records, sorted(self._policies))
