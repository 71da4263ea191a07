"""Walks the folders under one path, and pairs each trial's files with its state."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..metrics import catalog
from ..metrics.notices import Notices, quoted
from ..writers.file_names import PARAMS_JSON, PROGRESS_CSV, RESULT_JSON, SET_ASIDE, STATE_PREFIX
from .result_file import UnreadableFile, check_start
from .state import TrialState, parse_states
from .store import Entry, ExperimentError, locate, shown
from .stored_trial import RECORDS_JSONL, RUN_STATE_JSON, StoredTrial
from .trial_files import is_event_file

MAX_FOLDER_DEPTH = 20

_PBT_LOG = "pbt_global.txt"
_SNIFFED_BYTES = 2**20
# Tune names a folder after the trial, its number, its parameters and the date.
_TUNES_FOLDER = re.compile(
    r"(.+?_(?:[0-9a-f]{5}_\d{5}|[0-9a-f]{8}))_\d+_.*\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d.*", re.S
)
_SKIPPED_FOLDER = re.compile(r"checkpoint_\d+|\..*|__pycache__|node_modules|site-packages", re.S)
# Results that were copied into one folder, such as `seed1_progress.csv` or `progress (2).csv`.
_RENAMED_RESULTS = re.compile(
    r"(?P<before>.*[-_. ])?(?:progress(?P<csv>[-_ (\d].*)?\.csv|result(?P<json>[-_ (\d].*)?\.json)",
    re.I,
)
_TRIAL_FILES = (RESULT_JSON, PROGRESS_CSV, RECORDS_JSONL, RUN_STATE_JSON)
_SET_ASIDE_FILES = (RESULT_JSON + SET_ASIDE, PROGRESS_CSV + SET_ASIDE)


class _Listed(NamedTuple):
    """A trial that a state file lists."""

    state: TrialState
    state_file: str
    #: Whether a later run has left another state file in the same folder.
    is_earlier: bool

    @property
    def path(self) -> str:
        return posixpath.join(posixpath.dirname(self.state_file), self.state.folder)


class Search:
    def __init__(self, location: str, notices: Notices) -> None:
        self.store, self.root = locate(location)
        #: The root, or its folder if it is a file.
        self.folder = self.root
        self._notices = notices
        self._shown = shown(location)
        self._parsed: dict[str, tuple[Entry, list[TrialState]]] = {}
        self._visited: set[str] = set()
        self._listed: list[_Listed] = []
        self._pbt_folders: set[str] = set()

    def trials(self) -> list[StoredTrial]:
        """Raises ExperimentError if there are none."""
        self._visited, self._listed = set(), []
        try:
            trials = self._find()
        except OSError as error:
            raise ExperimentError(f"Cannot read {self._shown}: {error.strerror or error}") from None
        if not trials:
            raise ExperimentError(
                f"Found no trial in {self._shown}: no {RESULT_JSON} or {PROGRESS_CSV},"
                " no event file and no state file."
            )
        perturbed = (trial for trial in trials if trial.state and trial.state.is_perturbed)
        self._pbt_folders.update(trial.experiment_path for trial in perturbed)
        for trial in trials:
            trial.is_in_population = trial.experiment_path in self._pbt_folders
        return sorted(trials, key=lambda trial: trial.relative_path.split("/"))

    def _find(self) -> list[StoredTrial]:
        entry = self.store.entry(self.root)
        if entry is None:
            raise ExperimentError(f"{self._shown} does not exist.")
        self.folder, chosen = (self.root, "") if entry.is_folder else posixpath.split(self.root)
        if not chosen or _is_state_file(chosen):
            trials = list(self._walk(self.folder, MAX_FOLDER_DEPTH, None))
        elif (
            is_event_file(chosen)
            or chosen in _SET_ASIDE_FILES
            or (chosen.lower().endswith((".json", ".jsonl", ".csv")) and chosen != PARAMS_JSON)
        ):
            files = self.store.entries(self.folder)
            trials = [self._trial(self.folder, files, chosen)]
        else:
            raise ExperimentError(f"{self._shown} is no folder, {RESULT_JSON} or {PROGRESS_CSV}.")

        if _is_state_file(chosen):
            states = self._parse(self.root, entry)
            listed = [_Listed(state, self.root, is_earlier=False) for state in states]
            unpaired = _pair(trials, listed)
            return [t for t in trials if t.state] + [self._from_state(one) for one in unpaired]
        unpaired = _pair(trials, self._listed)
        if own := [t for t in trials if t.path == self.folder and not t.state]:
            _pair(own, self._listed_around(self.folder))
        trials = [t for t in trials if t.state or t.has_files or short_name(_name_of(t.path))]
        return self._without_strangers(trials + list(self._without_folder(unpaired, trials)))

    def _without_strangers(self, trials: list[StoredTrial]) -> list[StoredTrial]:
        """Another program's event files count only where there is nothing else to read."""
        strangers = dict.fromkeys(filter(_is_stranger, trials))
        if len(strangers) in (0, len(trials)):
            return trials
        path = quoted(next(iter(strangers)).path)
        message = f"Left out {path} and any such folder: its event files are not Tune's."
        self._notices.once("strangers", f"{message} To read it, give it as a path.")
        return [trial for trial in trials if trial not in strangers]

    def _walk(self, folder: str, depth: int, outer: StoredTrial | None) -> Iterator[StoredTrial]:
        """Yields the folders that may be trials. `outer` is the trial that they are inside of."""
        identity = self.store.identity(folder)
        if identity in self._visited:
            return
        self._visited.add(identity)
        files = self.store.entries(folder)
        self._listed += self._listed_in(folder, files)
        if aside := next((name for name in _SET_ASIDE_FILES if name in files), None):
            path = quoted(posixpath.join(folder, aside))
            message = f"Left out {path} and any such file, of a trial that had the folder before."
            self._notices.once("set aside", f"{message} To read it, give it as a path.")
        own, copies = self._trial(folder, files), list(self._side_by_side(folder, files))
        # W&B links a trial's event files into a folder inside it.
        is_linked = outer and own.event_files.keys() & outer.files.keys()
        is_trial = any(name in files for name in _TRIAL_FILES) or (
            not copies and not is_linked and own.has_tunes_events
        )
        inner = list(self._walk_inside(folder, files, depth, own if is_trial else outer))
        # Its name or a state file may yet show a folder without results to be a trial's.
        may_be_trial = not (outer or copies or any(trial.has_files for trial in inner))
        if is_trial or may_be_trial or (short_name(_name_of(folder)) and not inner and not copies):
            yield own
        yield from copies + inner

    def _walk_inside(
        self, folder: str, files: Mapping[str, Entry], depth: int, outer: StoredTrial | None
    ) -> Iterator[StoredTrial]:
        for name in sorted(name for name, entry in files.items() if entry.is_folder):
            path = posixpath.join(folder, name)
            if _SKIPPED_FOLDER.fullmatch(name):
                continue
            if not depth:
                limit = f"more than {MAX_FOLDER_DEPTH} folder levels down"
                self._notices.once("depth", f"Not searched: {quoted(path)} and all else {limit}.")
                continue
            try:
                yield from self._walk(path, depth - 1, outer)
            except OSError as error:
                self._notices.once(path, f"Cannot read {quoted(path)}: {error.strerror or error}.")

    def _side_by_side(self, folder: str, files: Mapping[str, Entry]) -> Iterator[StoredTrial]:
        """A trial per renamed results file, if Tune wrote it and it is no copy of another here."""
        names = [n for n in files if n not in _TRIAL_FILES and _RENAMED_RESULTS.fullmatch(n)]
        if not names:
            return
        own_id = self._trial(folder, files).trial_id
        labels: set[str] = set()
        # JSON first, which holds more than the same trial's CSV.
        for name in sorted(names, key=lambda name: name.lower().endswith(".csv")):
            trial = self._trial(folder, files, name)
            if files[name].is_folder or trial.relative_path in labels or not self._is_tunes(trial):
                continue
            if not own_id or own_id != trial.trial_id:
                labels.add(trial.relative_path)
                yield trial

    def _is_tunes(self, trial: StoredTrial) -> bool:
        """Whether a file's first lines name one of Tune's keys. `test_result.json` does not."""
        try:
            with self.store.open(f"{trial.path}/{trial.chosen_file}") as file:
                start = file.read(_SNIFFED_BYTES)
            check_start(start)
        except (OSError, UnreadableFile):
            return True  # Its reader says what is wrong.
        return catalog.ITERATION.encode() in start or catalog.TOTAL_TIME.encode() in start

    def _trial(
        self, folder: str, files: Mapping[str, Entry], chosen: str | None = None
    ) -> StoredTrial:
        is_inside = folder.startswith(self.folder.rstrip("/") + "/")
        relative = folder[len(self.folder) :].lstrip("/") if is_inside else ""
        renamed = None if chosen in _TRIAL_FILES else _RENAMED_RESULTS.fullmatch(chosen or "")
        label = "".join(renamed.groups("")).strip("-_. ()") if renamed else ""
        prefix = (renamed["before"] or chosen or "") if renamed and label else ""
        if chosen in _SET_ASIDE_FILES:
            # The folder's other files, such as params.json, are the later trial's.
            label, prefix = _name_of(folder) + SET_ASIDE, chosen
        relative = posixpath.join(relative, label) if label else relative or _name_of(folder)
        trial = StoredTrial(relative, folder, files, self.store, self._notices, chosen)
        trial.relative_path = relative
        trial.file_prefix = prefix
        trial.experiment_path = folder if label else posixpath.dirname(folder)
        return trial

    def _from_state(self, listed: _Listed) -> StoredTrial:
        trial = self._trial(listed.path, {})
        trial.state = listed.state
        return trial

    def _without_folder(
        self, unpaired: Sequence[_Listed], found: Sequence[StoredTrial]
    ) -> Iterator[StoredTrial]:
        """The trials that only a state file knows: not started yet, or their folder is gone."""
        with_folders = {trial.experiment_path for trial in found}
        for listed in unpaired:
            if not listed.is_earlier or posixpath.dirname(listed.path) not in with_folders:
                yield self._from_state(listed)
            elif listed.state.last_result:
                # Most likely the user deleted an earlier run's folders to be rid of it.
                self._notices.once(
                    listed.state_file,
                    "An earlier run's trials have no folder, and are left out. To see them, give"
                    f" {quoted(listed.state_file)} as the path.",
                )

    def _listed_around(self, folder: str) -> list[_Listed]:
        """What the state files in and above a trial's folder list."""
        listed = []
        for place in (folder, posixpath.dirname(folder)):
            try:
                listed += self._listed_in(place, self.store.entries(place)) if place else []
            except OSError:
                continue  # Access may be limited to the path that was given.
        return listed

    def _listed_in(self, folder: str, files: Mapping[str, Entry]) -> list[_Listed]:
        """Each trial as the newest state file that lists it has it."""
        if _PBT_LOG in files:
            self._pbt_folders.add(folder)
        listed: dict[tuple[str | None, str], _Listed] = {}
        for age, name in enumerate(sorted(filter(_is_state_file, files), reverse=True)):
            path = posixpath.join(folder, name)
            states = self._parse(path, files[name])
            # Behind a damaged file, an older one would give statuses that are long out of date.
            if not states and not age:
                break
            for state in states:
                key = (state.trial_id, "" if state.trial_id else state.folder)
                listed.setdefault(key, _Listed(state, path, is_earlier=age > 0))
        return list(listed.values())

    def _parse(self, path: str, entry: Entry) -> list[TrialState]:
        known, states = self._parsed.get(path, (None, []))
        if entry != known:
            try:
                with self.store.open(path) as file:
                    states = parse_states(file.read())
                self._parsed[path] = entry, states
            except (OSError, ValueError) as error:
                # Tune rewrites it in place, so what was read before stands until it is whole.
                if known is None:
                    self._notices.once(path, f"Cannot read statuses from {quoted(path)}: {error}.")
        return states


def _pair(trials: Sequence[StoredTrial], listed: Sequence[_Listed]) -> list[_Listed]:
    """Gives trials their states: by folder, else by id, else by config. Returns the rest."""
    rest = dict(enumerate(listed))

    def give(trial: StoredTrial, at: int) -> None:
        trial.state = listed[at].state
        trial.experiment_path = posixpath.dirname(rest.pop(at).state_file)

    by_path = {one.path: at for at, one in reversed(rest.items())}
    for trial in trials:
        if trial.path in by_path and not trial.file_prefix:
            give(trial, by_path.pop(trial.path))
    by_id = {one.state.trial_id: at for at, one in reversed(rest.items()) if one.state.trial_id}
    for trial in trials:
        if by_id and not trial.state and trial.trial_id in by_id:
            give(trial, by_id.pop(trial.trial_id))
    # Event files hold no id.
    for trial in trials:
        if rest and not trial.state and not trial.trial_id and trial.config:
            alike = [at for at, one in rest.items() if one.state.config == trial.config]
            if len(alike) == 1:
                give(trial, alike[0])
    return list(rest.values())


def _is_stranger(trial: StoredTrial) -> bool:
    is_tunes = trial.state or short_name(_name_of(trial.path)) or trial.has_more_than_events
    return not (is_tunes or trial.has_tunes_events)


def short_name(folder: str) -> str | None:
    """The trial's name, if Tune named the folder: `PPO_ab12c_00000` without its parameters."""
    match = _TUNES_FOLDER.fullmatch(folder)
    return match[1] if match else None


def _name_of(path: str) -> str:
    return posixpath.basename(path) or path


def _is_state_file(name: str) -> bool:
    return name.startswith(STATE_PREFIX) and name.endswith(".json")
