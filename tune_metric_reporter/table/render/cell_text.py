"""Spells a column's values as briefly as will still tell them apart."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from ...metrics.flatten import numbered
from ...metrics.numbers import as_float, as_scalar
from ...writers.jsonable import without_addresses
from ..settings import comparable
from ..text import Charset

# Numbers that agree this far differ only by rounding, as 0.1 + 0.2 and 0.3 do.
_MOST_DIGITS = 12
# How much of what long texts share is kept before the place where they part.
_LEAD_IN = 6


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def distinct_texts(
    values: Sequence[Any], spell: Callable[[Any], str], charset: Charset, longest: int
) -> list[str]:
    """A text per value, equal only for equal values. Text is cut to `longest` characters."""
    values = [as_scalar(value) for value in values]
    whole = [charset.clean(spell(value)) for value in values]
    # Paths differ at their ends.
    texts = [
        text if is_number(value) else charset.clip(text, longest, keep_end="/" in text)
        for value, text in zip(values, whole, strict=True)
    ]
    for group in _look_alikes(texts, range(len(texts))):
        if all(is_number(values[at]) for at in group):
            for at, text in zip(
                group, _with_more_digits([values[at] for at in group]), strict=True
            ):
                texts[at] = text or texts[at]
        else:
            _show_where_they_part(group, whole, texts, charset, longest)
    for group in _look_alikes(texts, range(len(texts))):
        if not all(is_number(values[at]) for at in group):
            _number_unequal(group, values, texts)
    return texts


def _look_alikes(texts: Sequence[str], positions: Sequence[int]) -> list[list[int]]:
    groups = defaultdict(list)
    for at in positions:
        groups[texts[at]].append(at)
    return [group for group in groups.values() if len(group) > 1]


def _with_more_digits(numbers: list[int | float]) -> list[str]:
    """Empty strings if the numbers are equal."""
    floats = [as_float(number) for number in numbers]
    different = len({f"{number:.{_MOST_DIGITS}g}" for number in floats})
    if different == 1:
        return [""] * len(numbers)
    if all(number.is_integer() and abs(number) < 10**_MOST_DIGITS for number in floats):
        return [f"{number:.0f}" for number in floats]
    fewest = max(5, len(f"{abs(floats[0]):.0f}"))
    choices = ([f"{x:.{digits}g}" for x in floats] for digits in range(fewest, _MOST_DIGITS))
    longest = [f"{number:.{_MOST_DIGITS}g}" for number in floats]
    return next((texts for texts in choices if len(set(texts)) >= different), longest)


def _show_where_they_part(
    group: list[int], whole: list[str], texts: list[str], charset: Charset, longest: int
) -> None:
    different = {whole[at] for at in group}
    if len(different) == 1:
        return
    # What the first and the last in order share, all between them do.
    first, last = min(different), max(different)
    shared = next((at for at, letter in enumerate(first) if letter != last[at]), len(first))
    start = max(shared - min(_LEAD_IN, longest // 3), 0)
    for at in group:
        texts[at] = charset.clip((charset.ellipsis if start else "") + whole[at][start:], longest)
    for smaller in _look_alikes(texts, group):
        if len(smaller) < len(group):
            _show_where_they_part(smaller, whole, texts, charset, longest)


def _number_unequal(group: list[int], values: list[Any], texts: list[str]) -> None:
    """Two lambdas, or two objects of one class, have nothing to show but a number."""
    given: dict[Any, str] = {}
    for at in group:
        is_stored = isinstance(values[at], str | list | dict) and " at 0x" in str(values[at])
        key = without_addresses(str(values[at])) if is_stored else comparable(values[at])
        texts[at] = given.setdefault(key, numbered(texts[at], given.values()))
