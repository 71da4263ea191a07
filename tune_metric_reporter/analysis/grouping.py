"""Groups stored trials into settings, and names each setting by what tells it apart."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from ..metrics import catalog
from ..metrics.flatten import flatten_tree, numbered
from ..stored.stored_trial import StoredTrial
from ..table import TrialSnapshot
from ..table.headers import endings
from ..table.parameters import varying_parameters
from ..table.render.cell_text import distinct_texts
from ..table.settings import Repeats, comparable
from ..table.text import MISSING, Charset, format_parameter
from ..table.trial import ABSENT
from ..writers.jsonable import without_addresses

EXPERIMENT, TRAINABLE, TRIAL = "experiment", "trainable", "trial"

# The columns of `compare` and `curves`. A parameter with such a name is given as `config/n`.
_RESERVED = ("n", "mean", "low", "high", "step")
_LONGEST_VALUE = 48
# A stored object is only its repr. Nothing but the address tells two of these apart.
_ANONYMOUS = re.compile(r"<lambda> at 0x| object at 0x|<locals>")


class Grouping:
    """
    Args:
        over: As for `Repeats`. It may also name "experiment".
        by_experiment: Never take trials of two experiments for repeats.
    """

    def __init__(
        self,
        snapshots: Mapping[StoredTrial, TrialSnapshot],
        over: str | Iterable[str] | None = None,
        by_experiment: bool = False,
    ) -> None:
        self._snapshots = snapshots
        self._repeats = repeats = Repeats(over)
        self._is_one_search = len({trial.experiment_path for trial in snapshots}) == 1 and all(
            trial.state for trial in snapshots
        )
        parameters = {trial: self._parameters(trial) for trial in snapshots}
        if repeats.over:
            known = (flatten_tree(trial.config) | parameters[trial] for trial in snapshots)
            if error := repeats.error({EXPERIMENT, *(path for paths in known for path in paths)}):
                raise error
        #: Equal for the repeats of a setting.
        self.keys: dict[StoredTrial, Hashable] = {
            trial: trial if self._stands_alone(trial) else (_trainable(trial), repeats.key(values))
            for trial, values in parameters.items()
        }
        self.is_by_experiment = by_experiment or (
            EXPERIMENT not in repeats.over and self._reruns_seeds(parameters)
        )
        if self.is_by_experiment:
            self.keys = {trial: (key, trial.experiment_path) for trial, key in self.keys.items()}
        self._firsts = {key: trial for trial, key in reversed(self.keys.items())}
        self._columns = self._choose_columns()
        self._labels = self._choose_labels()

    @property
    def has_repeats(self) -> bool:
        return len(self._firsts) < len(self.keys)

    def parameters(self, trial: StoredTrial) -> dict[str, Any]:
        """What tells the trial's setting from the others, by slash path. None if it lacks one."""
        values = {name: column[self.keys[trial]] for name, column in self._columns.items()}
        return {name: None if value is ABSENT else value for name, value in values.items()}

    def label(self, trial: StoredTrial) -> str:
        """Such as `lr=0.001, width=64`. Distinct for each setting."""
        return self._labels[self.keys[trial]]

    def _parameters(self, trial: StoredTrial) -> dict[str, Any]:
        searched = flatten_tree(trial.searched or {})
        if self._is_one_search:
            return searched
        return {
            path: value if path in searched and _ANONYMOUS.search(str(value)) else _plain(value)
            for path, value in flatten_tree(trial.config).items()
        }

    def _stands_alone(self, trial: StoredTrial) -> bool:
        return trial.is_pbt or not trial.has_config

    def _reruns_seeds(self, parameters: Mapping[StoredTrial, dict[str, Any]]) -> bool:
        """Whether two experiments ran one setting with the same seed.

        Then something outside the config has changed, such as the code, and that is the comparison.
        """
        experiments: dict[Hashable, str] = {}
        for trial, values in parameters.items():
            seeds = {
                p: v for p, v in values.items() if v is not None and self._repeats.repeats(p, v)
            }
            run = (self.keys[trial], comparable(seeds))
            if (
                seeds
                and experiments.setdefault(run, trial.experiment_path) != trial.experiment_path
            ):
                return True
        return False

    def _choose_columns(self) -> dict[str, dict[Hashable, Any]]:
        """Each column holds a value per setting."""
        firsts = {key: self._snapshots[trial] for key, trial in self._firsts.items()}
        paths = varying_parameters(firsts.values())
        if len(firsts) == 1:
            paths = list(next(iter(firsts.values())).parameters)
        columns: dict[str, dict[Hashable, Any]] = {}
        for path in paths:
            values = {key: snapshot.parameter(path) for key, snapshot in firsts.items()}
            for inner, column in _opened(path, values).items():
                is_telling = len(firsts) == 1 or _count([column]) > 1
                if is_telling and not self._repeats.repeats(inner, next(iter(column.values()))):
                    columns[f"{catalog.CONFIG}/{inner}" if inner in _RESERVED else inner] = column
        origins = {
            TRAINABLE: {key: _trainable(trial) for key, trial in self._firsts.items()},
            EXPERIMENT: {key: trial.experiment for key, trial in self._firsts.items()},
            TRIAL: {key: trial.name for key, trial in self._firsts.items()},
        }
        if any(snapshot.is_pbt for snapshot in firsts.values()):
            # Its parameters are only the last of many that a member has had.
            return {numbered(TRIAL, columns): origins[TRIAL], **columns}
        for name, column in origins.items():
            is_needed = _count([*columns.values(), column]) > _count(columns.values())
            if is_needed or (name == TRAINABLE and _count([column]) > 1 and all(column.values())):
                columns = {numbered(name, columns): column, **columns}
        return columns

    def _choose_labels(self) -> dict[Hashable, str]:
        """Of the parameters that no search drew, leaves out those that follow from the others."""
        drawn = {path for snapshot in self._snapshots.values() for path in snapshot.parameters}
        kept: dict[str, dict[Hashable, Any]] = {}
        for name, column in self._columns.items():
            if (
                not kept
                or name in drawn
                or _count([*kept.values(), column]) > _count(kept.values())
            ):
                kept[name] = column
        parts = []
        for name, column in kept.items():
            others = {ending for other in kept if other != name for ending in endings(other)}
            short = next((e for e in endings(name) if e not in others and not e.isdigit()), name)
            prefix = (
                "" if name in (TRAINABLE, EXPERIMENT, TRIAL) and name not in drawn else f"{short}="
            )
            parts.append({key: prefix + text for key, text in cells(column).items()})
        labels: dict[Hashable, str] = {}
        taken: set[str] = set()
        for key, trial in reversed(self._firsts.items()):
            text = ", ".join(part[key] for part in parts) or _trainable(trial) or "all trials"
            taken.add(labels.setdefault(key, numbered(text, taken)))
        return labels


def cells(column: Mapping[Any, Any]) -> dict[Any, str]:
    """Values as short text, with more digits where different ones would look alike."""
    values = [MISSING if value is ABSENT else value for value in column.values()]
    texts = distinct_texts(values, format_parameter, Charset.of("utf-8"), _LONGEST_VALUE)
    return dict(zip(column, texts, strict=True))


def _opened(path: str, values: dict[Hashable, Any]) -> dict[str, dict[Hashable, Any]]:
    """A search over whole dicts gets a column per entry, since one of them may be a seed."""
    if not all(isinstance(value, dict) for value in values.values()):
        return {path: values}
    flat = {key: flatten_tree({path: value}) for key, value in values.items()}
    paths = dict.fromkeys(inner for entries in flat.values() for inner in entries)
    return {inner: {key: flat[key].get(inner, ABSENT) for key in flat} for inner in paths}


def _count(columns: Iterable[Mapping[Any, Any]]) -> int:
    """How many settings these columns tell apart."""
    rows: Sequence[Any] = list(zip(*(column.values() for column in columns), strict=True))
    return len({comparable(row) for row in rows}) or 1


def _plain(value: Any) -> Any:
    return without_addresses(str(value)) if " at 0x" in str(value) else value


def _trainable(trial: StoredTrial) -> str:
    return trial.trainable or ""
