"""The lines around the table that count trials, show progress and list errors."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from rich.style import Style

from ..progress import Progress
from ..standings import Standings
from ..text import counted, format_duration, format_number
from ..trial import ERROR, TrialSnapshot
from .line_writer import BOLD, DIM, STATUS_STYLES, Line, LineWriter, Phrase

_STATUS_ORDER = ("RUNNING", "PAUSED", "PENDING", "TERMINATED", ERROR)
_BAR_WIDTH = 20
_NAMED_TRIALS = 3
_LONGEST_MESSAGE = 500


def status_lines(
    writer: LineWriter, standings: Standings, total: int | None, notes: Sequence[str]
) -> list[Line]:
    count = len(standings.trials)
    of_total = f"{count:,} of {counted(total, 'trial')}" if total and total > count else None
    phrases: list[Phrase] = [(of_total or counted(count, "trial"), BOLD)]
    return writer.flow([*phrases, *by_status(standings.statuses), *((n, DIM) for n in notes)])


def progress_lines(writer: LineWriter, progress: Progress, final: bool) -> list[Line]:
    phrases: list[Phrase] = [(f"{format_duration(progress.elapsed_s)} elapsed", None)]
    if progress.fraction is not None:
        cells = min(_BAR_WIDTH, writer.width // 5)
        percent = int(round(progress.fraction * 100, 6))
        done = writer.charset.bar * (percent * cells // 100)
        bar = f"{done.ljust(cells, writer.charset.track)} {percent}%"
        phrases.insert(0, (bar, Style(color="cyan")))
    if not final:
        if progress.left_s is not None:
            phrases.append((f"~{format_duration(progress.left_s)} left", None))
        unit = "steps" if progress.steps_per_s else "iter"
        if rate := progress.steps_per_s or progress.iterations_per_s:
            phrases.append((f"{format_number(float(f'{rate:.3g}'))} {unit}/s", None))
    return writer.flow(phrases)


def error_lines(
    writer: LineWriter, standings: Standings, limit: int, final: bool
) -> Iterator[Line]:
    """Equal errors together: the fatal first, then the most common. Only `final` has the files."""
    groups: dict[tuple[bool, str], list[TrialSnapshot]] = defaultdict(list)
    for trial in standings.trials:
        if trial.failure:
            groups[not trial.has_failed, trial.failure.message].append(trial)
    ordered = sorted(groups.items(), key=lambda group: (group[0][0], -len(group[1])))
    for (was_retried, message), trials in ordered[:limit]:
        outcome = "retried after" if was_retried else "failed"
        headline = f"{counted(len(trials), 'trial')} {outcome}: {message}"
        style = STATUS_STYLES["PAUSED" if was_retried else ERROR]
        if not final:
            yield writer.clipped(headline, style)
            continue
        yield from writer.flow([(writer.charset.clip(headline, _LONGEST_MESSAGE), style)])
        yield from writer.flow([(some_names(trials), None)])
        if trials[0].failure and trials[0].failure.file:
            yield writer.unbroken(trials[0].failure.file)
    if rest := ordered[limit:]:
        failed = counted(sum(len(trials) for _, trials in rest), "trial")
        yield writer.clipped(f"+ {counted(len(rest), 'more error')} in {failed}")


def some_names(trials: Sequence[TrialSnapshot]) -> str:
    names = ", ".join(trial.name for trial in trials[:_NAMED_TRIALS])
    more = len(trials) - _NAMED_TRIALS
    return names + (f" and {more:,} more" if more > 0 else "")


def by_status(statuses: Mapping[str | None, int]) -> list[Phrase]:
    counts = Counter(statuses)
    known = [status for status in dict.fromkeys([*_STATUS_ORDER, *counts]) if status]
    words = {status: "errored" if status == ERROR else status.lower() for status in known}
    return [(f"{counts[s]:,} {words[s]}", STATUS_STYLES.get(s)) for s in known if counts[s]]
