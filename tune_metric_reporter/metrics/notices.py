"""Tells the user about a problem once, however often it recurs."""

import json
import logging
from collections.abc import Hashable

logger = logging.getLogger("tune_metric_reporter")

MAX_NOTICES = 1000


def quoted(text: object) -> str:
    """A user's key or name in double quotes, with nothing in it that a terminal would act on."""
    plain = str(text)
    return json.dumps(plain[:300], ensure_ascii=not plain.isprintable())


class Notices:
    """Logs one warning per topic, for up to MAX_NOTICES topics."""

    def __init__(self) -> None:
        self._told: set[Hashable] = set()

    def __contains__(self, topic: Hashable) -> bool:
        return topic in self._told

    def once(self, topic: Hashable, message: object) -> None:
        if topic in self._told or len(self._told) >= MAX_NOTICES:
            return
        self._told.add(topic)
        logger.warning(message)
        if len(self._told) == MAX_NOTICES:
            logger.warning("That makes %d notices; no more will be shown.", MAX_NOTICES)
