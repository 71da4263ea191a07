"""Chooses the columns, their order, and which give way first on a narrow screen."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from ..metrics import catalog
from ..metrics.kinds import split_evaluation
from ..metrics.numbers import as_number, same_value
from ..metrics.patterns import Patterns
from ..metrics.renames import spellings
from .column import Column, Role, Use
from .goal import Goal
from .headers import PARAMETER_PREFIX, distinct_headers, endings, globbed, is_glob, policy_header
from .parameters import Parameters
from .trial import ABSENT, TrialSnapshot

# This many of each outlast the trend, and the rest do not.
_FIRST_PARAMETERS, _FIRST_POLICIES, _FIRST_OWN_METRICS, _FIRST_HELD_OUT = 3, 2, 1, 3
# With thousands of metrics, only so many are compared between trials.
_COMPARED_COLUMNS, _COMPARED_KEYS = 100, 2000

_LEARNING_RATE = re.compile(r"(?:.*/)?(?:lr|learning_rate)")
_HELD_OUT = re.compile(r"(?:^|[/_])(?:val|valid|validation|test|eval|evaluation)(?![a-z])", re.I)
# Without a training reward, the first of these that RLlib reports shows how training goes.
_OFFLINE_LOSSES = ("total_loss", "policy_loss", "critic_loss", "mean_td_error")
_STATISTIC = re.compile(r"(.+[/_])(?:min|max|std|count)(/[^/]+|)")


@dataclass
class ColumnOptions:
    #: Names or globs to show, each with its header, or None to be headed by the name.
    #: A name that only a parameter has shows that parameter.
    metrics: dict[str, str | None] = field(default_factory=dict)
    parameters: dict[str, str | None] = field(default_factory=dict)
    #: Whether to add columns that were not named.
    infer_metrics: bool = True
    infer_parameters: bool = True
    #: The most columns to infer from the user's own metrics.
    infer_limit: int | None = None
    #: Matched against the header and each ending of the path of every column that was not named.
    hide: Patterns = field(default_factory=lambda: Patterns((), "hide"))


class ColumnChooser:
    """Learns from trials what there is to show. A column keeps its place once it has one."""

    def __init__(self, goal: Goal, options: ColumnOptions, parameters: Parameters) -> None:
        self._goal, self._keys = goal, goal.keys
        self._options, self._parameters = options, parameters
        self._places: dict[str, int] = {}
        # The columns in which two trials have ever differed. They stay so, or the table would
        # flicker whenever two values met by chance.
        self._telling: set[tuple[Role, str]] = set()
        self._endings: tuple[int, Counter[str]] = (-1, Counter())

    def choose(
        self, sample: Sequence[TrialSnapshot], before: list[Column], after_goal: list[Column]
    ) -> list[Column]:
        """`sample` are the leading trials. `before` go ahead of the parameters."""
        columns = [Column(Role.NAME, Use.NAME, header="Trial name")]
        columns += [column for column in before if not self._hidden(column.header)]
        columns += self._parameter_columns(sample)
        for column in self._metric_columns(sample):
            columns.append(column)
            if column.role is Role.GOAL:
                shown = (column for column in after_goal if not self._hidden(column.header))
                columns += (self._demoted_if_alike(column, sample) for column in shown)
        paths = [self._path(column) for column in columns]
        headers = distinct_headers([c.header or None for c in columns], paths, self._leads_to)
        return [
            replace(column, header=header)
            for column, header in zip(columns, headers, strict=True)
            if column.header or not self._options.hide.match(header)
        ]

    def keys_for(self, name: str) -> list[str]:
        """The key that a name means, or all that a glob matches."""
        if key := self._keys.key_of(name):
            return [key]
        return globbed(name, self._keys.originals) if is_glob(name) else []

    def is_parameter(self, name: str) -> bool:
        """Whether a name that was given as a metric's is only a parameter's."""
        is_metric = self.keys_for(name) or self._goal.names.keys(name)
        return not is_metric and bool(self._parameters.named(name))

    def _parameter_columns(self, sample: Sequence[TrialSnapshot]) -> list[Column]:
        columns = self._inferred_parameters(sample) if self._options.infer_parameters else {}
        also = {n: h for n, h in self._options.metrics.items() if self.is_parameter(n)}
        for name, header in (self._options.parameters | also).items():
            if not self._parameters.error(name):
                label = "" if is_glob(name) else header or name
                for path in self._parameters.named(name):
                    columns[path] = Column(Role.PARAMETER, Use.ASKED, path, label)
        return list(columns.values())

    def _inferred_parameters(self, sample: Sequence[TrialSnapshot]) -> dict[str, Column]:
        searched = self._parameters.searched
        # A lone trial varies in nothing, yet its searched parameters say what it is.
        paths = [*(searched if len(sample) == 1 else ()), *self._parameters.varying()]
        paths = [path for path in paths if not self._hidden(PARAMETER_PREFIX + path)]

        def is_side_matter(path: str) -> bool:
            values = (v for trial in sample if (v := trial.parameter(path)) is not ABSENT)
            return path not in searched and all(as_number(value) is None for value in values)

        def importance(path: str) -> tuple[bool, ...]:
            return not _LEARNING_RATE.fullmatch(path), path not in searched, is_side_matter(path)

        uses = {}
        for at, path in enumerate(sorted(paths, key=importance)):
            use = Use.EARLY_PARAMETER if at < _FIRST_PARAMETERS else Use.LATER_PARAMETER
            use = Use.SIDE_PARAMETER if is_side_matter(path) else use
            uses[path] = use if at else Use.FIRST_PARAMETER
        placed = self._in_place(sorted(uses), catalog.CONFIG)
        return {path: Column(Role.PARAMETER, uses[path], path) for path in placed}

    def _metric_columns(self, sample: Sequence[TrialSnapshot]) -> list[Column]:
        """Each is first filed under its quantity, so that two names for it make one column."""
        goal, infers = self._goal, self._options.infer_metrics
        columns = self._standard_columns(sample) if infers else {}
        ranking = {}
        for name in dict.fromkeys([goal.name, *goal.objectives]):
            if key := self._keys.key_of(name):
                ranking[_quantity(key)] = name
                if not self._hidden(key, _label(key)):
                    is_own_name = name in goal.names.aliases and not spellings(name)
                    label = name if is_own_name else _label(key)
                    columns[_quantity(key)] = Column(Role.METRIC, Use.GOAL, name, label)
        asked = self._asked_columns()
        if infers:
            columns |= asked
            columns |= {k: v for k, v in self._inferred_columns(sample).items() if k not in columns}
            columns = {place: columns[place] for place in self._in_place(columns, "metric")}
        else:
            columns = asked | {k: v for k, v in columns.items() if k not in asked}
        for place, name in ranking.items():
            if place in columns:
                role = Role.GOAL if name == goal.name else Role.METRIC
                columns[place] = Column(role, Use.GOAL, name, columns[place].header)
        return list(columns.values())

    def _standard_columns(self, sample: Sequence[TrialSnapshot]) -> dict[str, Column]:
        columns = {}
        is_offline = not self._goal.metric and self._goal.name == catalog.HEADERS["eval reward"]
        for header, name in catalog.HEADERS.items():
            key = self._keys.key_of(name)
            if key and not self._hidden(key, header):
                use = Use.TIME if name == catalog.TOTAL_TIME else Use.STANDARD
                use = Use.DETAIL if is_offline and header == "reward" else use
                column = Column(Role.METRIC, use, name, header)
                # The iteration is narrow, and says how far all have come.
                keeps_its_use = name == catalog.ITERATION
                columns[header] = (
                    column if keeps_its_use else self._demoted_if_alike(column, sample)
                )
        for name in _OFFLINE_LOSSES if is_offline else ():
            if (key := self._keys.key_of(name)) and not self._hidden(key):
                return columns | {_quantity(key): Column(Role.METRIC, Use.FIRST_METRIC, name, name)}
        return columns

    def _asked_columns(self) -> dict[str, Column]:
        columns: dict[str, Column] = {}
        for name, header in self._options.metrics.items():
            if key := self._keys.key_of(name):
                place = f"asked/{name}" if _quantity(key) in columns else _quantity(key)
                columns[place] = Column(Role.METRIC, Use.ASKED, name, header or name)
            else:
                for key in self.keys_for(name):
                    columns.setdefault(_quantity(key), _column_of(key, Use.ASKED))
        return columns

    def _inferred_columns(self, sample: Sequence[TrialSnapshot]) -> dict[str, Column]:
        policies = [path for path in self._keys.policies.values() if not self._hidden(path)]
        own = sorted((p for p in self._keys.own if not self._hidden(p)), key=self._is_detail)
        own = own[: self._options.infer_limit]
        goal_key = self._keys.key_of(self._goal.name)
        held_out = [path for path in own if _HELD_OUT.search(path) and path != goal_key]
        playing = self._playing(sample)
        uses = dict.fromkeys(policies, Use.ALIKE if playing else Use.LATER_METRIC)
        uses |= self._uses([p for p in policies if _label(p) in playing], _FIRST_POLICIES, sample)
        uses |= self._uses([p for p in own if p != goal_key], _FIRST_OWN_METRICS, sample)
        for path, use in self._uses(held_out, _FIRST_HELD_OUT, sample):
            # RLlib's evaluation has its reward to speak for it.
            is_lifted = use is Use.FIRST_METRIC and not split_evaluation(path)[0]
            uses[path] = Use.HELD_OUT if is_lifted else use
        return {_quantity(p): _column_of(p, uses.get(p, Use.GOAL)) for p in [*policies, *own]}

    def _playing(self, sample: Sequence[TrialSnapshot]) -> set[str]:
        """The headers of the policies that some trial rewarded last. Self-play retires others."""
        headers: set[str] = set()
        for stream in (trial.history.stream for trial in sample if self._keys.policies):
            paths = stream.paths()[:_COMPARED_KEYS]  # The latest result's come first.
            readings = list(filter(None, map(stream.last_of_key, filter(policy_header, paths))))
            latest = max((reading.iteration for reading in readings), default=0)
            headers.update(_label(r.key) for r in readings if r.iteration == latest)
        return headers

    def _uses(
        self, paths: list[str], firsts: int, sample: Sequence[TrialSnapshot]
    ) -> Iterator[tuple[str, Use]]:
        """The first few paths that tell trials apart come before the trend."""
        for at, path in enumerate(paths):
            column = _column_of(path, Use.FIRST_METRIC if firsts > 0 else Use.LATER_METRIC)
            use = column.use
            if self._is_detail(path):
                use = Use.DETAIL
            elif at < _COMPARED_COLUMNS:
                use = self._demoted_if_alike(column, sample).use
            firsts -= use is Use.FIRST_METRIC
            yield path, use

    def _demoted_if_alike(self, column: Column, sample: Sequence[TrialSnapshot]) -> Column:
        if (column.role, column.name) in self._telling or column.use is Use.GOAL:
            return column
        values = [entry.value for entry in map(column.read, sample) if entry]
        if column.role is Role.TREND or (column.role is Role.PEAK and len(sample) == 1):
            values = [point for trial in sample for point in trial.history.series().trend()]
        elif len(sample) == 1 and (first := self._keys.first.get(column.name)):
            # A lone trial can only differ from its own past.
            latest = sample[0].history.stream.last_of_key(first.key)
            values += [first.value] if latest and latest.iteration > first.iteration else []
        if len(values) < 2:
            return column
        if all(same_value(values[0], value) for value in values):
            return replace(column, use=min(column.use, Use.ALIKE))
        self._telling.add((column.role, column.name))
        return column

    def _is_detail(self, path: str) -> bool:
        """Whether it is a statistic such as `x_max` of a metric that also has its `x_mean`."""
        statistic = _STATISTIC.fullmatch(path)
        return statistic is not None and f"{statistic[1]}mean{statistic[2]}" in self._keys.own

    def _path(self, column: Column) -> str:
        if column.role is Role.PARAMETER:
            return PARAMETER_PREFIX + column.name
        if column.is_key or column.role not in (Role.METRIC, Role.GOAL):
            return column.name
        return self._keys.key_of(column.name) or column.name

    def _leads_to(self, header: str, path: str) -> bool:
        """Whether a header would do as a name, also among the keys that have no column."""
        if path.startswith(PARAMETER_PREFIX):
            return True
        if self._endings[0] != self._keys.version:
            found = (ending for key in self._keys.paths for ending in endings(key))
            self._endings = self._keys.version, Counter(found)
        is_unique = self._endings[1][header] == 1
        return header == path or is_unique or self._keys.key_of(header) == path

    def _in_place(self, names: Iterable[str], group: str) -> list[str]:
        places = self._places
        return sorted(names, key=lambda name: places.setdefault(f"{group}/{name}", len(places)))

    def _hidden(self, path: str, header: str | None = None) -> bool:
        hide = self._options.hide
        return bool(hide) and any(map(hide.match, [*endings(path), header or _label(path) or path]))


@lru_cache(maxsize=4096)
def _label(key: str) -> str:
    """The header that a key has whatever the Ray version, or an empty string."""
    standard = (header for header in catalog.HEADERS if key in spellings(header))
    return policy_header(key) or next(standard, "")


def _quantity(key: str) -> str:
    return _label(key) or f"/{key}"


def _column_of(key: str, use: Use) -> Column:
    # A labelled key is read as a name, which finds it under every Ray version's spelling.
    return Column(Role.METRIC, use, key, _label(key), is_key=not _label(key))
