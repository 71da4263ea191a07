"""The lines under the table that say which trial or setting is best, and name its checkpoint."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..column import Role
from ..settings import Setting, closest_rival
from ..standings import Standings
from ..text import Charset, counted, format_number, format_parameter
from ..trial import ABSENT, TrialSnapshot
from .cell_text import distinct_texts
from .line_writer import BOLD, DIM, Line, LineWriter, Phrase
from .summary_lines import some_names

_LONGEST_PARAMETER = 60
# A value is spelt so as to differ from those of this many leading trials.
_COMPARED = 20


class BestCheckpoint(NamedTuple):
    path: str
    iteration: int | None
    #: What that iteration measured of the ranking metric.
    value: int | float | None = None


def verdict_lines(writer: LineWriter, standings: Standings) -> list[Line]:
    goal, best, charset = standings.goal, standings.best, writer.charset
    lines = []
    if standings.front:
        aims = ", ".join(f"{mode} {name}" for name, mode in goal.objectives.items())
        headline = f"Pareto front: {counted(len(standings.front), 'trial')}"
        lines += writer.flow([(headline, BOLD), (aims, None)])
    if standings.tied:
        lines += writer.flow(_tie(standings))
    elif best and standings.settings:
        lines += writer.flow(_best_setting(standings, charset))
        if rival := closest_rival(standings.settings):
            named = ", ".join(_setting_values(standings, rival, charset)) or rival.trials[0].name
            lines += writer.flow(
                [(f"Not clearly ahead of {named}", None), (_mean(rival, charset), None)]
            )
    elif best:
        lines += writer.flow(_best_trial(standings, best, charset))
    elif not goal.mode:
        lines += writer.flow([(f'Not ranked: {goal.metric} needs a mode, "min" or "max"', DIM)])
    return lines


def checkpoint_lines(writer: LineWriter, standings: Standings, found: BestCheckpoint) -> list[Line]:
    owner = standings.checkpointed
    phrases: list[Phrase] = [(f"Checkpoint of {owner.name}" if owner else "Checkpoint", None)]
    if found.iteration is not None:
        phrases.append((f"iteration {found.iteration}", None))
    if found.value is not None:
        phrases.append((f"{_goal_header(standings)} {format_number(found.value)}", None))
    return [*writer.flow(phrases), writer.unbroken(found.path)]


def _best_trial(standings: Standings, best: TrialSnapshot, charset: Charset) -> Iterator[Phrase]:
    history = best.history
    scores = [t.history.score for t in [best, *standings.trials[:_COMPARED]]]
    texts = distinct_texts([s for s in scores if s is not None], format_number, charset, 0)
    score = f"{_score_label(standings)} {texts[0]}"
    if (peak := history.peak) is not None and peak != history.score:
        score += f" (peak {distinct_texts([peak, history.score], format_number, charset, 0)[0]})"
    yield f"Best: {best.name}", BOLD
    yield score, BOLD
    paths = [column.name for column in standings.columns if column.role is Role.PARAMETER]
    yield from ((text, None) for text in _values(standings, best, paths, charset))


def _best_setting(standings: Standings, charset: Charset) -> Iterator[Phrase]:
    setting = standings.settings[0]
    values = _setting_values(standings, setting, charset) or [f"that of {setting.trials[0].name}"]
    if len(standings.settings) > 1:
        yield f"Best setting: {values[0]}", BOLD
        yield from ((text, BOLD) for text in values[1:])
    else:
        yield f"{counted(len(setting.trials), 'repeat')} of one setting", BOLD
    yield f"{_score_label(standings)} {_mean(setting, charset)}", BOLD
    left_out = set(setting.trials) - set(setting.counted)
    if failed := sum(trial.has_failed for trial in left_out):
        yield f"{counted(failed, 'failed repeat')} left out", None
    if diverged := sum(not t.has_failed and t.history.score is not None for t in left_out):
        yield f"{counted(diverged, 'diverged repeat')} left out", None


def _tie(standings: Standings) -> Iterator[Phrase]:
    tied, label = standings.tied, _score_label(standings)
    score = standings.settings[0].estimate.mean if standings.settings else tied[0].history.score
    if len(tied) == 1:
        yield f"No best: the {label} is always 0", None
        return
    rivals = counted(len(tied), "setting" if standings.settings else "trial")
    yield f"No best: {rivals} tie at {label} {format_number(round(score or 0, 12) + 0)}", None
    if not standings.settings and len(tied) < len(standings.trials):
        yield some_names(tied), None


def _mean(setting: Setting[TrialSnapshot], charset: Charset) -> str:
    mean, n = format_number(setting.estimate.mean), setting.estimate.n
    if n < 2:
        return f"{mean} (n=1)"
    margin = format_number(float(f"{setting.estimate.margin:.3g}"))
    return f"{mean} {charset.plus_minus} {margin} (95% interval, n={n})"


def _setting_values(
    standings: Standings, setting: Setting[TrialSnapshot], charset: Charset
) -> list[str]:
    shown = (column.name for column in standings.columns if column.role is Role.PARAMETER)
    paths = [path for path in shown if path in standings.setting_parameters]
    trial = setting.trials[0]
    is_mixed = any(other.trials[0].trainable != trial.trainable for other in standings.settings)
    origins = filter(None, [trial.experiment, trial.trainable if is_mixed else ""])
    return [*origins, *_values(standings, trial, paths, charset)]


def _values(
    standings: Standings, trial: TrialSnapshot, paths: Sequence[str], charset: Charset
) -> list[str]:
    """`lr=0.01` for each of these parameters that the trial has."""
    headers = {c.name: c.header for c in standings.columns if c.role is Role.PARAMETER}
    texts = []
    for path in (path for path in paths if trial.parameter(path) is not ABSENT):
        values = (t.parameter(path) for t in [trial, *standings.trials[:_COMPARED]])
        known = [value for value in values if value is not ABSENT]
        text = distinct_texts(known, format_parameter, charset, _LONGEST_PARAMETER)[0]
        texts.append(f"{headers[path]}={text}")
    return texts


def _goal_header(standings: Standings) -> str:
    headers = (column.header for column in standings.columns if column.role is Role.GOAL)
    return next(headers, standings.goal.metric or "reward")


def _score_label(standings: Standings) -> str:
    goal, header = standings.goal, _goal_header(standings)
    return header if goal.scope == "last" else f"{goal.scope_header} {header}"
