"""Chooses the columns, their order, and which give way first on a narrow screen."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum, auto
from functools import lru_cache
from itertools import islice

from ..metrics import catalog
from ..metrics.kinds import rewarded_policy, split_evaluation
from ..metrics.names import renamed
from ..metrics.patterns import Patterns
from ..metrics.renames import spellings
from .headers import distinct_headers
from .history import Finder, Goal, Reading, exact, resolved
from .metric_keys import MetricKeys
from .parameters import ABSENT, Parameters, parameter_of
from .trial import TrialSnapshot

# This many of each come before the trend, and the rest after it.
_FIRST_PARAMETERS, _FIRST_POLICIES, _FIRST_OWN_METRICS = 3, 2, 1


class Role(Enum):
    NAME = auto()
    STATUS = auto()
    PARAMETER = auto()
    METRIC = auto()
    GOAL = auto()
    PEAK = auto()
    TREND = auto()


class Use(IntEnum):
    """The least useful first."""

    DETAIL = auto()
    LATER_METRIC = auto()
    PEAK = auto()
    LATER_PARAMETER = auto()
    TREND = auto()
    FIRST_METRIC = auto()
    TIME = auto()
    FIRST_PARAMETER = auto()
    STANDARD = auto()
    ASKED = auto()
    STATUS = auto()
    GOAL = auto()
    NAME = auto()


@dataclass(frozen=True)
class Column:
    role: Role
    use: Use
    #: The name of a metric, or the path of a parameter.
    name: str = ""
    header: str = ""
    find: Finder = exact

    def read(self, trial: TrialSnapshot) -> Reading | None:
        history = trial.history
        if self.role is Role.METRIC:
            return history.read(self.name, self.find)
        if self.role is Role.GOAL:
            return history.read(history.goal_key, exact) if history.goal_key else None
        if self.role is Role.PARAMETER:
            value = parameter_of(trial, self.name)
            return None if value is ABSENT else Reading(value)
        if self.role is Role.TREND:
            return Reading(history.trend) if history.count else None
        value = {Role.NAME: trial.name, Role.STATUS: trial.status}.get(self.role, history.peak)
        return None if value is None else Reading(value)


@dataclass
class ColumnOptions:
    #: Names to show, each with its header, or None to be headed by the name.
    metrics: dict[str, str | None] = field(default_factory=dict)
    parameters: dict[str, str | None] = field(default_factory=dict)
    #: Whether to add columns that were not named.
    infer_metrics: bool = True
    infer_parameters: bool = True
    #: The most columns to infer from the user's own metrics.
    infer_limit: int | None = None
    #: Matched against the header and each ending of the path of every column that was not named.
    hide: Patterns = field(default_factory=lambda: Patterns((), "hide"))
    #: The user's names for metrics, as {name: target name}.
    aliases: Mapping[str, str] = field(default_factory=dict)


class ColumnChooser:
    """Learns from trials what there is to show. A column keeps its place once it has one."""

    def __init__(self, goal: Goal, options: ColumnOptions) -> None:
        self._goal = goal
        self._options = options
        self.keys = MetricKeys()
        self.parameters = Parameters()
        self._places: dict[str, int] = {}

    def choose(self, searched: Iterable[str], optional: Mapping[Role, Use]) -> list[Column]:
        """`searched` are shown as if they varied. `optional` are the status, peak and trend."""
        extras = {
            role: Column(role, use, header=role.name.lower())
            for role, use in optional.items()
            if not self._hidden(role.name.lower())
        }
        columns = [Column(Role.NAME, Use.NAME, header="Trial name")]
        columns += filter(None, [extras.get(Role.STATUS)])
        columns += self._parameter_columns(searched)
        for column in self._metric_columns():
            columns.append(column)
            if column.role is Role.GOAL:
                columns += filter(None, map(extras.get, (Role.PEAK, Role.TREND)))
        paths = [_path(column) for column in columns]
        headers = distinct_headers([column.header or None for column in columns], paths)
        return [
            replace(column, header=header)
            for column, header in zip(columns, headers, strict=True)
            if column.header or not self._options.hide.match(header)
        ]

    def _parameter_columns(self, searched: Iterable[str]) -> list[Column]:
        columns = {}
        if self._options.infer_parameters:
            paths = dict.fromkeys([*searched, *self.parameters.varying])
            shown = [path for path in paths if not self._hidden(f"{catalog.CONFIG}/{path}")]
            for at, path in enumerate(self._in_place(sorted(shown), catalog.CONFIG)):
                use = Use.FIRST_PARAMETER if at < _FIRST_PARAMETERS else Use.LATER_PARAMETER
                columns[path] = Column(Role.PARAMETER, use, path)
        for name, header in self._options.parameters.items():
            if len(found := self.parameters.candidates(name)) == 1:
                columns[found[0]] = Column(Role.PARAMETER, Use.ASKED, found[0], header or name)
        return list(columns.values())

    def _metric_columns(self) -> list[Column]:
        options, paths = self._options, self.keys.paths
        columns = self._standard_columns() if options.infer_metrics else {}
        goal_key = self._goal.key_among(paths)
        goal = goal_key and _quantity(goal_key)
        if goal_key and goal and self._goal.metric and not self._hidden(goal_key, goal):
            columns.setdefault(goal, _unasked(goal_key, Use.GOAL))
        asked: dict[str, Column] = {}
        for name, header in options.metrics.items():
            target = options.aliases.get(name, name)
            if key := resolved(target, paths):
                place = f"asked/{name}" if _quantity(key) in asked else _quantity(key)
                asked[place] = Column(Role.METRIC, Use.ASKED, target, header or name, resolved)
        if options.infer_metrics:
            columns |= asked
            columns |= {k: v for k, v in self._inferred_columns().items() if k not in columns}
            columns = {place: columns[place] for place in self._in_place(columns, "metric")}
        else:
            columns = asked | {k: v for k, v in columns.items() if k not in asked}
        if goal and goal in columns:
            columns[goal] = replace(columns[goal], role=Role.GOAL, use=Use.GOAL)
        return list(columns.values())

    def _standard_columns(self) -> dict[str, Column]:
        columns = {}
        for header in catalog.HEADERS:
            key = renamed(header, self.keys.paths)
            if key and not self._hidden(key, header):
                use = Use.TIME if key == catalog.TOTAL_TIME else Use.STANDARD
                columns[header] = Column(Role.METRIC, use, header, header, renamed)
        return columns

    def _inferred_columns(self) -> dict[str, Column]:
        policies = (path for path in self.keys.policies.values() if not self._hidden(path))
        own = (path for path in self.keys.own if not self._hidden(path))
        own_first = islice(sorted(own, key=self._is_detail), self._options.infer_limit)
        columns = {}
        for group, first in ((policies, _FIRST_POLICIES), (own_first, _FIRST_OWN_METRICS)):
            for at, path in enumerate(group):
                use = Use.FIRST_METRIC if at < first else Use.LATER_METRIC
                use = Use.DETAIL if self._is_detail(path) else use
                columns[_quantity(path)] = _unasked(path, use)
        return columns

    def _is_detail(self, path: str) -> bool:
        """Whether another column already tells most of it: the mean, or the training value."""
        stem, _, statistic = path.rpartition("_")
        if statistic in ("min", "max") and f"{stem}_mean" in self.keys.own:
            return True
        scope, rest = split_evaluation(path)
        return bool(scope) and rest in self.keys.own

    def _in_place(self, names: Iterable[str], group: str) -> list[str]:
        places = self._places
        return sorted(names, key=lambda name: places.setdefault(f"{group}/{name}", len(places)))

    def _hidden(self, path: str, header: str | None = None) -> bool:
        if not self._options.hide:
            return False
        segments = path.split("/")
        names = ["/".join(segments[start:]) for start in range(len(segments))]
        return any(map(self._options.hide.match, [*names, header or _label(path) or path]))


@lru_cache(maxsize=4096)
def _quantity(key: str) -> str:
    """The same for all spellings of a standard column."""
    return next((header for header in catalog.HEADERS if key in spellings(header)), f"/{key}")


def _label(key: str) -> str:
    if policy := rewarded_policy(key):
        return f"{policy} reward"
    return _quantity(key) if _quantity(key) in catalog.HEADERS else ""


def _unasked(key: str, use: Use) -> Column:
    return Column(Role.METRIC, use, key, _label(key))


def _path(column: Column) -> str:
    return f"{catalog.CONFIG}/{column.name}" if column.role is Role.PARAMETER else column.name
