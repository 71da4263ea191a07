"""MLflow's limits on names, values and requests, as its REST API documents them."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping

MAX_METRICS_PER_BATCH = 1000
MAX_TEXTS_PER_BATCH = 100
MAX_KEY_BYTES = 250
MAX_PARAMETER_LENGTH = 6000
# Servers take 8,000 characters, but only 5,000 are promised of every one.
MAX_TAG_LENGTH = 5000
# A request may have 1 MB. The rest is for JSON's own punctuation.
_MAX_TEXT_BYTES_PER_BATCH = 900_000
# Reached only when keys keep changing. Old keys are then forgotten, to keep memory flat.
_MAX_REMEMBERED_KEYS = 100_000

# Some servers take a colon, but older ones and those on Windows would refuse the whole batch.
_FORBIDDEN = re.compile(r"[^/\w.\- ]")


class KeyNames:
    """Gives each key a name that MLflow accepts and that no other key has.

    >>> KeyNames().of(["loss (a)", "loss _a_", "runs/../x"])
    ['loss _a__2', 'loss _a_', 'runs/__/x']
    """

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()

    def of(self, keys: Collection[str]) -> list[str]:
        try:
            return list(map(self._names.__getitem__, keys))
        except KeyError:
            if len(self._names) > _MAX_REMEMBERED_KEYS:
                self._names, self._taken = {}, set()
        spellings = {key: _accepted(key) for key in keys if key not in self._names}
        # Of two keys that would get one name, the one already spelt that way keeps it.
        for key in sorted(spellings, key=lambda key: (spellings[key] != key, key)):
            name, copy = spellings[key], 1
            while name in self._taken:
                copy += 1
                name = _accepted(f"{spellings[key]}_{copy}")
            self._names[key] = name
            self._taken.add(name)
        return list(map(self._names.__getitem__, keys))


def _accepted(key: str) -> str:
    name = _FORBIDDEN.sub("_", key)
    encoded = name.encode()
    if len(encoded) > MAX_KEY_BYTES:
        digest = hashlib.sha256(encoded).hexdigest()[:8].encode()
        name = b"_".join([encoded[:120], digest, encoded[-120:]]).decode(errors="ignore")
    # MLflow may use a name as a file's path, so it must not lead anywhere else.
    name = "/".join(part if part.strip(".") else "_" * (len(part) or 1) for part in name.split("/"))
    name = "__" + name[2:] if name.startswith("..") else name
    return name if len(name.encode()) <= MAX_KEY_BYTES else _accepted(name)


def clipped(value: object, length: int) -> str:
    """Text that any database can store: no NUL, and no half of a surrogate pair."""
    text = str(value).replace("\0", "?").encode(errors="replace").decode()
    return text if len(text) <= length else text[: length - 3] + "..."


def text_batches(texts: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Parameters or tags, in as few requests as the limits allow."""
    batch: dict[str, str] = {}
    batch_bytes = 0
    for key, text in texts.items():
        size = len(json.dumps([key, text]))
        if len(batch) == MAX_TEXTS_PER_BATCH or batch_bytes + size > _MAX_TEXT_BYTES_PER_BATCH:
            yield batch
            batch, batch_bytes = {}, 0
        batch[key] = text
        batch_bytes += size
    if batch:
        yield batch
