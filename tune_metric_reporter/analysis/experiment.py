"""Stored experiments, for Python. Each command of `tune-metrics` asks one of these methods."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from ..metrics.notices import logger, quoted
from ..stored.discovery import Discovery
from ..stored.store import ExperimentError
from ..stored.stored_trial import StoredTrial
from ..table import Goal
from ..table.settings import Repeats
from ..table.text import format_number
from . import plots
from .answers import Best, Exploit, Stretch
from .checkpoints import best_checkpoint
from .comparison import Comparison
from .lineage import Family
from .reading import Courses, title_of
from .standings import goal_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from .plots.chart import Chart

Over = str | Iterable[str] | None


class Trial(StoredTrial):
    """A stored trial that knows the other trials of its experiment."""

    family: Family

    def lineage(self) -> list[Stretch]:
        """The trials and configs that this trial's last weights went through, oldest first."""
        return self.family.lineage(self)


class Experiment:
    """The trials under one or more paths. Make one with `load_experiment`, and a new one to see
    what a running experiment has added.

    These arguments mean the same in every method:

    Args:
        metric: What to rank by. By default the run's own metric, or else the reward.
        mode: "min" or "max". By default the run's own, and "max" for a reward.
        scope: Which of a trial's values make its score, as in `ResultGrid.get_best_result`:
            "last", "all" (its best), "avg", "last-5-avg" or "last-10-avg".
        over: The parameters that, like a seed, only repeat a setting.
        by_experiment: Never take trials of two experiments for repeats of one setting.
    """

    def __init__(self, trials: Sequence[StoredTrial]) -> None:
        #: In the order of the paths given, and then of their folders' names.
        self.trials = [Trial(*(getattr(t, field.name) for field in fields(t))) for t in trials]
        members: dict[str, list[StoredTrial]] = {}
        for trial in self.trials:
            members.setdefault(trial.experiment_path, []).append(trial)
        families = {path: Family(own) for path, own in members.items()}
        for trial in self.trials:
            trial.family = families[trial.experiment_path]
        self._latest_reading: Courses | None = None

    def __repr__(self) -> str:
        return f"<Experiment of {len(self.trials)} trials>"

    def dataframe(self, *names: str) -> "pd.DataFrame":
        """One row for each result of each trial, in the order written.

        The columns are `trial_name`, `training_iteration`, and each name as it was given, whatever
        a trial's Ray version called that metric. `config/lr` gives a parameter. Without names,
        every metric has a column under its own key.

        Raises `MetricNotFoundError` if no trial reports a name, or `AmbiguousMetricError`.
        """
        from .frames import results_frame

        _check_names("dataframe", names)
        return results_frame(self.trials, names)

    def compare(
        self,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        *,
        over: Over = None,
        by_experiment: bool = False,
    ) -> "pd.DataFrame":
        """A row per setting, best first: its parameters, `n`, `mean`, `low` and `high`.

        `low` and `high` bound the 95% Student-t interval of the mean, and are NaN if `n` is 1. If
        the leader is not clearly ahead, or repeats failed or stopped early, that is logged as a
        warning and listed in the frame's `attrs["notes"]`.
        """
        import pandas as pd

        comparison = self.comparison(metric, mode, scope, over=over, by_experiment=by_experiment)
        frame = pd.DataFrame(comparison.rows())
        frame.attrs["notes"] = comparison.cautions()
        for note in frame.attrs["notes"]:
            logger.warning(note)
        return frame

    def curves(
        self,
        name: str | None = None,
        *,
        x: str | None = None,
        smooth: float = 0,
        over: Over = None,
        by_experiment: bool = False,
    ) -> "pd.DataFrame":
        """A row per setting and step: its parameters, `step`, `n`, `mean`, `low` and `high`.

        A repeat counts from its first measured point to its last, and never beyond.

        Args:
            name: A metric. By default the run's own, or else the reward.
            x: The metric for `step`. By default lifetime env steps, or else the iteration.
            smooth: TensorBoard's weight, such as 0.9, or a number of points to average, such as 10.
        """
        import numpy as np
        import pandas as pd

        from .curves import Curve, aligned, check_smooth

        check_smooth(smooth)
        courses, (name,) = self._read_curves([] if name is None else [name], x)
        comparison = Comparison(courses, over, by_experiment)
        curves = [
            aligned(courses.curves(setting.trials, name, x), smooth)
            for setting in comparison.settings
        ]
        parameters = pd.DataFrame(list(map(comparison.parameters, comparison.settings)))
        frame = parameters.loc[parameters.index.repeat([len(curve.step) for curve in curves])]
        frame = frame.reset_index(drop=True)
        for column, parts in zip(Curve._fields, zip(*curves, strict=True), strict=True):
            frame[column] = np.concatenate(parts)
        if frame.empty:
            raise ExperimentError(f"No trial has a number for {quoted(name)}.")
        return frame.astype({"step": int}) if (frame["step"] % 1 == 0).all() else frame

    def plot(
        self,
        *names: str,
        out: str | os.PathLike[str] | None = None,
        x: str | None = None,
        smooth: float = 0,
        log: bool = False,
        mode: str | None = None,
        scope: str = "last",
        over: Over = None,
        by_experiment: bool = False,
    ) -> "Figure":
        """Draws `curves` as a line and a band per setting, in a panel per name.

        Needs the `plot` extra. The seven best settings get a colour each, and any others are grey.

        Args:
            out: Also save it, as a .png, .svg or .pdf file.
            log: Put the values on a log scale.
            mode: Whether less or more of the first name is better.
        """
        plots.require("matplotlib")
        from .plots.figure import check_file, figure_of, save

        path = None if out is None else check_file(out)
        figure = figure_of(self.chart(names, x, smooth, log, mode, scope, over, by_experiment))
        if path:
            save(figure, path)
        return figure

    def best(
        self,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        *,
        over: Over = None,
    ) -> Best:
        """The best trial's checkpoint: its latest, or under `scope="all"` its best.

        With repeats, that trial is the best one of the best setting. Raises a `ValueError` that
        says why if it has no checkpoint left, or the run does not tell which result each is of.
        """
        comparison = self.comparison(metric, mode, scope, over=over)
        goal, winner = comparison.courses.goal, comparison.winner()
        best = best_checkpoint(winner, goal)
        score = comparison.courses.of[winner].history.score
        if scope in ("last", "all") and score is not None and best.value != score:
            value = "unmeasured" if best.value is None else format_number(best.value)
            logger.warning(
                f"{quoted(winner.name)} leads with {title_of(goal.name)} {format_number(score)}, "
                f"but has no checkpoint of that result. This one is of iteration {best.iteration}, "
                f"where it was {value}."
            )
        if rival := comparison.tied_rival():
            logger.warning(
                f"{comparison.grouping.label(winner)} only ties with {comparison.label(rival)}, "
                f"at {title_of(goal.name)} {format_number(rival.estimate.mean)}."
            )
        luckiest = comparison.best_among(self.trials)
        if luckiest and comparison.courses.of[luckiest].history.score != score:
            logger.warning(
                f"{quoted(winner.name)} is the best repeat of the best setting, "
                f"{comparison.grouping.label(winner)}. {quoted(luckiest.name)} did better on its "
                "own, but its setting did not."
            )
        return best

    def lineage(
        self,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        *,
        over: Over = None,
    ) -> list[Stretch]:
        """The schedule that the best trial's weights followed, through every exploit of PBT."""
        winner = self.comparison(metric, mode, scope, over=over).winner()
        return next(trial for trial in self.trials if trial is winner).lineage()

    def exploits(self) -> list[Exploit]:
        """Who cloned whom, and at which iteration. Empty without PBT or PB2."""
        families = dict.fromkeys(trial.family for trial in self.trials)
        return [exploit for family in families for exploit in family.exploits()]

    def comparison(
        self,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        *,
        over: Over = None,
        by_experiment: bool = False,
    ) -> Comparison:
        """What `compare` is made from, without pandas."""
        over = Repeats(over).over  # A wrong type is refused before the long read.
        courses = self._courses(goal_of(self.trials, metric, mode, scope), [])
        courses.require_goal()
        return Comparison(courses, over, by_experiment)

    def chart(
        self,
        names: Sequence[str] = (),
        x: str | None = None,
        smooth: float = 0,
        log: bool = False,
        mode: str | None = None,
        scope: str = "last",
        over: Over = None,
        by_experiment: bool = False,
    ) -> "Chart":
        """What `plot` draws, without matplotlib."""
        from .curves import check_smooth
        from .plots.chart import chart_of

        check_smooth(smooth)
        courses, read = self._read_curves(names, x, mode, scope)
        return chart_of(Comparison(courses, over, by_experiment), read, x, smooth, log)

    def _read_curves(
        self, names: Sequence[str], x: str | None, mode: str | None = None, scope: str = "last"
    ) -> tuple[Courses, list[str]]:
        """Also gives the names, or the default one. Settings rank by the first if it has a mode."""
        wanted = [*names, *([] if x is None else [x])]
        _check_names("plot() or curves", wanted)
        goal = goal_of(self.trials, names[0] if names else None, mode, scope)
        if not goal.mode:
            goal = goal_of(self.trials, None, None, scope)
        courses = self._courses(goal, wanted)
        if not names:
            courses.require_goal()
        for name in wanted:
            courses.require(name)
        if x is not None and not any(courses.curves(self.trials, x, None)):
            raise ExperimentError(f"No trial has a number for {quoted(x)}.")
        return courses, [*names] or [courses.goal.name]

    def _courses(self, goal: Goal, names: Sequence[str]) -> Courses:
        """Reading takes nearly all the time, so the latest is kept for the next question."""
        known = self._latest_reading
        if known is None or not known.answers(goal, names):
            known = self._latest_reading = Courses(self.trials, goal, names)
        return known


def _check_names(method: str, names: Sequence[Any]) -> None:
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"{method}() takes each name as a string of its own, not {name!r}")


def load_experiment(path: str | os.PathLike[str], *paths: str | os.PathLike[str]) -> Experiment:
    """Finds the trials in trial folders, experiments, or folders of experiments.

    Each path is local, or a URI that pyarrow opens. Nothing is unpickled, and Ray is not imported.
    Raises a `ValueError` that names the cause if a path holds no trial to read.

    >>> import json, pathlib, tempfile
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> for seed, accuracy in enumerate([0.7, 0.8, 0.9]):
    ...     (folder / str(seed)).mkdir()
    ...     result = {"accuracy": accuracy, "config": {"seed": seed}}
    ...     _ = (folder / str(seed) / "result.json").write_text(json.dumps(result) + "\\n")
    >>> load_experiment(folder).compare("accuracy", "max").round(2)
       n  mean   low  high
    0  3   0.8  0.55  1.05
    """
    return Experiment(Discovery(*(os.fspath(one) for one in (path, *paths))).trials())
