"""The lines above and below the table."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style

from ..columns import Role
from ..progress import Progress
from ..standings import Standings
from ..text import Charset, counted, format_duration, format_number, format_parameter, format_value
from ..trial import ERROR, TrialSnapshot
from .grid import BOLD, DIM, STATUS_STYLES, Line

Phrase = tuple[str, Style | None]

_STATUS_ORDER = ("RUNNING", "PAUSED", "PENDING", "TERMINATED", ERROR)
_BAR_WIDTH = 20
_NAMED_TRIALS = 3
_LONGEST_MESSAGE = 500
_LONGEST_PARAMETER = 60


class Prose:
    """Writes lines that fit a width."""

    def __init__(self, width: int, charset: Charset) -> None:
        self._width, self._charset = width, charset

    def clipped(self, text: str, style: Style | None = DIM) -> Line:
        return [Segment(self._charset.clip(self._charset.clean(text), self._width), style)]

    def flow(self, phrases: Iterable[Phrase], separator: str | None = None) -> list[Line]:
        """Joins phrases, breaking lines between them where it can, else between words."""
        separator = separator or self._charset.separator
        lines: list[Line] = []
        room = 0
        for phrase, style in phrases:
            text, joint = self._charset.clean(phrase), separator
            pieces = [text] if cell_len(text) <= self._width else self._words(text)
            for piece in pieces:
                if len(joint) + cell_len(piece) <= room:
                    lines[-1] += [Segment(joint, DIM), Segment(piece, style)]
                    room -= len(joint) + cell_len(piece)
                else:
                    lines.append([Segment(piece, style)])
                    room = self._width - cell_len(piece)
                joint = " "
        return lines

    def _words(self, text: str) -> list[str]:
        return [part for word in text.split() for part in chop_cells(word, max(self._width, 2))]

    def status(self, standings: Standings, total: int | None, notes: Sequence[str]) -> list[Line]:
        count = len(standings.trials)
        of_total = f"{count:,} of {counted(total, 'trial')}" if total and total > count else None
        phrases: list[Phrase] = [(of_total or counted(count, "trial"), BOLD)]
        return self.flow([*phrases, *by_status(standings.statuses), *((n, DIM) for n in notes)])

    def progress(self, progress: Progress, final: bool) -> list[Line]:
        phrases: list[Phrase] = [(f"{format_duration(progress.elapsed_s)} elapsed", None)]
        if progress.fraction is not None:
            cells = min(_BAR_WIDTH, self._width // 5)
            percent = int(round(progress.fraction * 100, 6))
            done = self._charset.bar * (percent * cells // 100)
            bar = f"{done.ljust(cells, self._charset.track)} {percent}%"
            phrases.insert(0, (bar, Style(color="cyan")))
        if not final:
            if progress.left_s is not None:
                phrases.append((f"~{format_duration(progress.left_s)} left", None))
            unit = "steps" if progress.steps_per_s else "iter"
            if rate := progress.steps_per_s or progress.iterations_per_s:
                phrases.append((f"{format_number(float(f'{rate:.3g}'))} {unit}/s", None))
        return self.flow(phrases)

    def best(self, standings: Standings) -> list[Line]:
        trial, goal = standings.best, standings.goal
        if trial is None or trial.history.score is None:
            unranked = f'Not ranked: {goal.metric} needs a mode, "min" or "max"'
            return [] if goal.mode else self.flow([(unranked, DIM)])
        headers = (column.header for column in standings.columns if column.role is Role.GOAL)
        score = f"{next(headers, goal.metric or 'reward')} {format_value(trial.history.score)}"
        if trial.history.peak is not None and trial.history.count > 1:
            score += f" (peak {format_number(trial.history.peak)})"
        phrases: list[Phrase] = [(f"Best: {trial.name}", BOLD), (score, BOLD)]
        for column in standings.columns:
            if column.role is Role.PARAMETER and (reading := column.read(trial)):
                value = self._charset.clip(format_parameter(reading.value), _LONGEST_PARAMETER)
                phrases.append((f"{column.header}={value}", None))
        return self.flow(phrases)

    def errors(self, standings: Standings, limit: int, final: bool) -> Iterator[Line]:
        """Equal errors together, the most common first. Only a `final` list has the files."""
        groups: dict[str, list[TrialSnapshot]] = defaultdict(list)
        for trial in [trial for trial in standings.trials if trial.failure]:
            groups[trial.failure.message if trial.failure else ""].append(trial)
        ordered = sorted(groups.items(), key=lambda group: -len(group[1]))
        for message, trials in ordered[:limit]:
            headline = f"{counted(len(trials), 'trial')} failed: {message}"
            if not final:
                yield self.clipped(headline, STATUS_STYLES[ERROR])
                continue
            headline = self._charset.clip(headline, _LONGEST_MESSAGE)
            yield from self.flow([(headline, STATUS_STYLES[ERROR])])
            names = ", ".join(trial.name for trial in trials[:_NAMED_TRIALS])
            more = len(trials) - _NAMED_TRIALS
            yield from self.flow([(names + (f" and {more:,} more" if more > 0 else ""), None)])
            if trials[0].failure and trials[0].failure.file:
                # Never broken, so that it can be copied.
                yield [Segment(self._charset.clean(trials[0].failure.file), DIM)]
        if rest := ordered[limit:]:
            failed = counted(sum(len(trials) for _, trials in rest), "trial")
            yield self.clipped(f"+ {counted(len(rest), 'more error')} in {failed}")


def by_status(statuses: Mapping[str | None, int]) -> list[Phrase]:
    counts = Counter(statuses)
    known = [status for status in dict.fromkeys([*_STATUS_ORDER, *counts]) if status]
    words = {status: "errored" if status == ERROR else status.lower() for status in known}
    return [(f"{counts[s]:,} {words[s]}", STATUS_STYLES.get(s)) for s in known if counts[s]]
