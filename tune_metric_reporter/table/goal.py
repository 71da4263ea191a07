"""What a run's trials are ranked by."""

from collections.abc import Iterable
from functools import lru_cache

from ..metrics import catalog
from ..metrics.kinds import rewarded_policy
from ..metrics.names import Names
from ..metrics.renames import spellings
from .metric_keys import MetricKeys
from .series import SCOPES


class Goal:
    """The metric to rank by, and how. Make one per run, and give it to each trial's `History`.

    >>> Goal().mode, Goal("loss").mode
    ('max', None)

    Args:
        metric: By default the reward, or the evaluation reward if no training episode has ended.
        mode: "min" or "max". Only a reward ranks without one.
        scope: Which of a trial's values make its score, as in `ResultGrid.get_best_result`.
        names: What names mean in this run, if it has aliases.
        objectives: Each (metric, mode) of a run that optimises several.
    """

    def __init__(
        self,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        *,
        names: Names | None = None,
        objectives: Iterable[tuple[str, str | None]] = (),
    ) -> None:
        if metric is not None and not isinstance(metric, str):
            raise TypeError(f"metric= takes one metric's name, not {metric!r}")
        if mode not in (None, "min", "max"):
            raise ValueError(f'mode= is "min" or "max", not {mode!r}')
        if scope not in SCOPES:
            raise ValueError(f"scope= is one of {', '.join(SCOPES)}, not {scope!r}")
        # Tune's schedulers hold its key for a bare number when they were given no metric.
        self.metric = None if metric in ("", catalog.UNNAMED) else metric
        self.scope = scope
        self.names = names or Names()
        self.keys = MetricKeys(self.names)
        pairs = {name: way for name, way in objectives if way in ("min", "max")}
        #: The mode of each objective. Empty unless there are several.
        self.objectives = pairs if len(pairs) > 1 else {}
        unnamed = [catalog.HEADERS["reward"], "reward", catalog.HEADERS["eval reward"]]
        unnamed += [catalog.UNNAMED] if mode else []
        # The most wanted first, up to the first that any trial has measured.
        first_objective = list(self.objectives)[:1]
        self._choices = [self.metric] if self.metric else first_objective or unnamed
        #: The name that ranks, as far as the results so far tell.
        self.name = self._choices[0]
        own_mode = self.objectives.get(self.name)
        self._mode = (mode or own_mode) if self.metric else (own_mode or mode)
        #: The names whose values each history keeps.
        self.followed = list(dict.fromkeys([*self._choices, *self.objectives]))

    @property
    def mode(self) -> str | None:
        is_reward = not self.metric or _is_reward(self.names.aliases.get(self.metric, self.metric))
        return self._mode or ("max" if is_reward else None)

    @property
    def scope_header(self) -> str | None:
        """What the score is of the metric's values: "max", "avg" and so on."""
        return self.mode if self.scope == "all" else self.scope

    def note_measured(self, name: str) -> None:
        """Hears that a trial has a value for a followed name."""
        if name in self._choices[:-1] or (name != self.name and name in self._choices):
            del self._choices[self._choices.index(name) + 1 :]
            self.name = name
            self.followed = list(dict.fromkeys([*self._choices, *self.objectives]))


@lru_cache(maxsize=64)
def _is_reward(name: str) -> bool:
    rewards = {*spellings("reward"), *spellings("eval reward")}
    return not rewards.isdisjoint(spellings(name)) or rewarded_policy(name) is not None
