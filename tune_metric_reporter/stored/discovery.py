"""Finds the trials under one or several paths, and names them apart."""

import posixpath
from collections import Counter
from collections.abc import Sequence

from ..metrics.flatten import numbered
from ..metrics.notices import Notices
from .search import Search, short_name
from .store import ExperimentError, is_uri
from .stored_trial import StoredTrial


class Discovery:
    """Call `trials` again to see what has changed. An unchanged state file is read only once."""

    def __init__(self, *locations: str) -> None:
        if not locations or not all(locations):
            raise ExperimentError("The path is empty.")
        self.notices = Notices()
        self.searches = [Search(location, self.notices) for location in dict.fromkeys(locations)]

    def trials(self) -> list[StoredTrial]:
        """In the order of the paths, then of folder names. Each path must hold a trial."""
        labels = _labels([search.root for search in self.searches])
        found: dict[tuple[str, str | None], StoredTrial] = {}
        for search, label in zip(self.searches, labels, strict=True):
            for trial in search.trials():
                if len(labels) > 1:
                    is_whole_path = not trial.path.startswith(search.folder + "/")
                    inner = [] if is_whole_path and not trial.file_prefix else [trial.relative_path]
                    trial.relative_path = posixpath.join(label, *inner)
                # One path may lie inside another.
                found.setdefault((trial.location, trial.chosen_file), trial)
        trials = list(found.values())
        _name_apart(trials)
        return trials


def holds_trials(location: str) -> bool:
    """Tells a path from a metric's name. Any URI counts as a path."""
    try:
        return is_uri(location) or bool(Discovery(location).trials())
    except ExperimentError:
        return False


def _labels(roots: Sequence[str]) -> list[str]:
    """The shortest endings that tell the paths apart, such as `a/ppo` and `b/ppo`."""
    parts = [root.strip("/").split("/") for root in roots]
    for length in range(1, max(map(len, parts)) + 1):
        labels = ["/".join(own[-length:]) for own in parts]
        if len(set(labels)) == len(set(roots)):
            break
    return labels


def _name_apart(trials: Sequence[StoredTrial]) -> None:
    """Names trials as Tune does, after their experiment if there are several."""
    has_several_experiments = len({trial.experiment_path for trial in trials}) > 1
    for trial in trials:
        experiment, folder = posixpath.split(trial.relative_path)
        name = (trial.state and trial.state.name) or short_name(folder) or folder
        trial.experiment = experiment if has_several_experiments else ""
        trial.name = posixpath.join(trial.experiment, name)
    counts = Counter(trial.name for trial in trials)
    names: set[str] = set()
    paths: set[str] = set()
    for trial in trials:
        trial.relative_path = numbered(trial.relative_path, paths)
        trial.name = numbered(trial.name if counts[trial.name] == 1 else trial.relative_path, names)
        names.add(trial.name)
        paths.add(trial.relative_path)
