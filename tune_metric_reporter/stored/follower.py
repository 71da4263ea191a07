"""Reads only what has been added to a trial's results."""

from collections.abc import Iterable, Iterator

from .result_file import Result, ResultFile
from .stored_trial import StoredTrial


class Follower:
    """Give it the same trial from one `Discovery.trials()` after another."""

    def __init__(self, whole_lists: bool = False) -> None:
        self._whole_lists = whole_lists
        self._seen: StoredTrial | None = None
        self._file: ResultFile | None = None
        self._latest: Result = {}

    def news(self, trial: StoredTrial) -> tuple[bool, Iterable[Result]]:
        """The results since the last call, and whether they replace all earlier ones."""
        seen, self._seen = self._seen, trial
        appended: list[Result] | None = None
        if seen and seen.files == trial.files and (self._file or seen.state == trial.state):
            appended, trial.is_damaged, trial.source = [], seen.is_damaged, self._file
        elif seen and self._file and seen.result_entries.keys() == trial.result_entries.keys():
            self._file.on_read = trial.on_read
            appended = self._file.read_appended()
        if appended is not None:
            return False, self._noting_last(map(trial.with_config, appended), trial)
        results = trial.shared_results(self._whole_lists)
        self._file, self._latest = trial.source, {}
        return True, self._noting_last(results, trial)

    def _noting_last(self, results: Iterable[Result], trial: StoredTrial) -> Iterator[Result]:
        """Spares the trial another read when its config is in its last result."""
        result = self._latest
        for result in results:
            yield result
        self._latest = result
        trial.note_config(result)
