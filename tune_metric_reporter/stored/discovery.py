"""Finds the trials under a path."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from ..metrics.notices import Notices, quoted
from ..writers.file_names import PARAMS_JSON, PROGRESS_CSV, RESULT_JSON, STATE_PREFIX
from .state import TrialState, parse_states
from .store import Entry, ExperimentError, locate, shown
from .stored_trial import StoredTrial

MAX_FOLDER_DEPTH = 6

# Tune names a folder after the trial, its number, its parameters and the date.
_TUNES_FOLDER = re.compile(
    r"(.+?_(?:[0-9a-f]{5}_\d{5}|[0-9a-f]{8}))_\d+_.*\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d.*", re.S
)
_CHECKPOINT = re.compile(r"checkpoint_\d+")


class Discovery:
    """Call `trials` again to see what has changed. An unchanged state file is read only once."""

    def __init__(self, location: str) -> None:
        if not location:
            raise ExperimentError("The path is empty.")
        self.store, self.root = locate(location)
        self.notices = Notices()
        self._shown = shown(location)
        self._parsed_states: dict[str, tuple[Entry, dict[str, TrialState]]] = {}
        self._visited: set[str] = set()

    def trials(self) -> list[StoredTrial]:
        """Raises ExperimentError if there are none."""
        self._visited = set()
        try:
            trials = self._find()
        except OSError as error:
            raise ExperimentError(f"Cannot read {self._shown}: {error.strerror or error}") from None
        if not trials:
            raise ExperimentError(
                f"Found no trial in {self._shown}: no {RESULT_JSON} or {PROGRESS_CSV} "
                f"within {MAX_FOLDER_DEPTH} folder levels."
            )
        self._name_apart(trials)
        return trials

    def relative_path(self, trial: StoredTrial) -> str:
        inside = trial.path.startswith(self.root.rstrip("/") + "/")
        return trial.path[len(self.root) :].lstrip("/") if inside else _name_of(trial.path)

    def _find(self) -> list[StoredTrial]:
        entry = self.store.entry(self.root)
        if entry is None:
            raise ExperimentError(f"{self._shown} does not exist.")
        folder, chosen = (self.root, None) if entry.is_folder else posixpath.split(self.root)
        if chosen is None or _is_state_file(chosen):
            trials = list(self._search(folder, {}, MAX_FOLDER_DEPTH))
        elif chosen.lower().endswith((".json", ".jsonl", ".csv")) and chosen != PARAMS_JSON:
            trials = [self._trial(folder, self.store.entries(folder), None)]
            trials[0].chosen_file = chosen
        else:
            raise ExperimentError(f"{self._shown} is no folder, {RESULT_JSON} or {PROGRESS_CSV}.")
        if trials and trials[0].path == folder:
            trials[0].state = self._state_beside(folder)
        return trials

    def _search(
        self, folder: str, siblings: Mapping[str, TrialState], depth: int
    ) -> Iterator[StoredTrial]:
        identity = self.store.identity(folder)
        if identity in self._visited:
            return
        self._visited.add(identity)
        files, name = self.store.entries(folder), _name_of(folder)
        has_results = RESULT_JSON in files or PROGRESS_CSV in files
        is_trial = name in siblings or (has_results and not any(map(_is_state_file, files)))
        inner = [] if is_trial or not depth else list(self._search_inside(folder, files, depth))
        yield from inner
        if not inner and (is_trial or has_results or PARAMS_JSON in files or _short_name(name)):
            yield self._trial(folder, files, siblings.get(name))

    def _search_inside(
        self, folder: str, files: Mapping[str, Entry], depth: int
    ) -> Iterator[StoredTrial]:
        folders = {name for name, entry in files.items() if entry.is_folder}
        states = self._states(folder, files, folders)
        for name in sorted(folders | states.keys()):
            path = posixpath.join(folder, name)
            if name not in folders:
                yield self._trial(path, {}, states[name])
            elif not name.startswith(".") and not _CHECKPOINT.fullmatch(name):
                try:
                    yield from self._search(path, states, depth - 1)
                except OSError as error:
                    self.notices.once(path, f"Cannot read {quoted(path)}: {error}.")

    def _trial(
        self, path: str, files: Mapping[str, Entry], state: TrialState | None
    ) -> StoredTrial:
        return StoredTrial(_name_of(path), path, files, state, self.store, self.notices)

    def _state_beside(self, trial_folder: str) -> TrialState | None:
        parent, name = posixpath.split(trial_folder)
        try:
            files = self.store.entries(parent) if parent else {}
        except OSError:
            return None
        return self._states(parent, files, {name}).get(name)

    def _states(
        self, folder: str, files: Mapping[str, Entry], wanted: set[str]
    ) -> dict[str, TrialState]:
        """The newest file's trials. Older files speak only for the folders that it leaves out."""
        states: dict[str, TrialState] = {}
        for age, name in enumerate(sorted(filter(_is_state_file, files), reverse=True)):
            parsed = self._parse_state(posixpath.join(folder, name), files[name])
            states = {k: v for k, v in parsed.items() if not age or k in wanted} | states
            # Behind a damaged file, an older one would give statuses that are long out of date.
            if not parsed or wanted <= states.keys():
                break
        return states

    def _parse_state(self, path: str, entry: Entry) -> dict[str, TrialState]:
        known, states = self._parsed_states.get(path, (None, {}))
        if entry != known:
            try:
                with self.store.open(path) as file:
                    states = parse_states(file.read())
                self._parsed_states[path] = entry, states
            except (OSError, ValueError) as error:
                # Tune rewrites it in place, so what was read before stands until it is whole.
                if known is None:
                    self.notices.once(path, f"Cannot read statuses from {quoted(path)}: {error}.")
        return states

    def _name_apart(self, trials: list[StoredTrial]) -> None:
        several_experiments = len({posixpath.dirname(trial.path) for trial in trials}) > 1
        for trial in trials:
            name = (trial.state and trial.state.name) or _short_name(trial.name) or trial.name
            experiment = posixpath.dirname(self.relative_path(trial)) if several_experiments else ""
            trial.name = posixpath.join(experiment, name)
        counts = Counter(trial.name for trial in trials)
        for trial in trials:
            if counts[trial.name] > 1:
                trial.name = self.relative_path(trial)


def _name_of(path: str) -> str:
    return posixpath.basename(path) or path


def _short_name(folder: str) -> str | None:
    match = _TUNES_FOLDER.fullmatch(folder)
    return match[1] if match else None


def _is_state_file(name: str) -> bool:
    return name.startswith(STATE_PREFIX) and name.endswith(".json")
