"""Spells results as the lines of result.json, as Ray does."""

import io
import json
import pickle
import re
import uuid
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from ..metrics import catalog
from ..metrics.flatten import Scan, Shape, scan_tree
from ..metrics.limits import within_limits
from ..metrics.notices import Notices
from .jsonable import jsonable, key_names, single, without_addresses
from .number_text import Speller, spell_float_list

_CODE = (type, FunctionType)
_VALUE_SLOT, _CONFIG_SLOT = uuid.uuid4().hex, uuid.uuid4().hex

_encode = json.JSONEncoder(check_circular=False).encode


def scan_logged(result: Mapping[Any, Any], notices: Notices) -> Scan:
    """Takes apart all of a result but its config. Unlike `scan`, it keeps the aliases."""
    scanned = scan_tree(result, without=[catalog.CONFIG])
    if scanned.problem:
        notices.once("limits", scanned.problem)
    return scanned


class LineEncoder:
    """Encodes the results of one trial. Most of a line is its config, which seldom changes."""

    def __init__(self, notices: Notices) -> None:
        self._notices = notices
        self._fingerprint: bytes | None = None
        self._config = ""

    def encode(self, result: Mapping[Any, Any]) -> bytes:
        shape, values, _ = scan_logged(result, self._notices)
        config_at = list(result).index(catalog.CONFIG) if catalog.CONFIG in result else None
        template = shape.derived((_Template, config_at), lambda shape: _Template(shape, result))
        texts = template.speller.spell(values, self._spell)
        config = "" if config_at is None else self._encode_config(result[catalog.CONFIG])
        return template.fill(texts, config).encode()

    def _spell(self, value: Any, path: str) -> str:
        if type(value) is str:
            return _encode(value)
        floats = spell_float_list(value, as_json=True)
        return floats or _encode(jsonable(single(value), path, self._notices))

    def _encode_config(self, config: Any) -> str:
        fingerprint = _fingerprint(config, self._notices)
        if fingerprint is None or fingerprint != self._fingerprint:
            self._config = _encode(jsonable(config, catalog.CONFIG, self._notices))
            self._fingerprint = fingerprint
        return self._config


class _Template:
    """The line for one shape of result, cut where its values and its config go."""

    def __init__(self, shape: Shape, result: Mapping[Any, Any]) -> None:
        self.speller = Speller(shape, as_json=True)
        skeleton = _skeleton(within_limits(result, without=[catalog.CONFIG])[0])
        if catalog.CONFIG in result:
            entries = list(skeleton.items())
            entries.insert(list(result).index(catalog.CONFIG), (catalog.CONFIG, _CONFIG_SLOT))
            skeleton = dict(entries)
        line = _encode(skeleton) + "\n"
        before, slot, _ = line.partition(_encode(_CONFIG_SLOT))
        self._config_at = before.count(_VALUE_SLOT) if slot else None
        self._pieces = re.split(f'"(?:{_VALUE_SLOT}|{_CONFIG_SLOT})"', line)

    def fill(self, texts: Sequence[str], config: str) -> str:
        if (at := self._config_at) is not None:
            texts = [*texts[:at], config, *texts[at:]]
        line = [""] * (2 * len(texts) + 1)
        line[::2], line[1::2] = self._pieces, texts
        return "".join(line)


def _skeleton(tree: dict[Any, Any]) -> dict[str, Any]:
    branches = (_skeleton(v) if type(v) is dict else _VALUE_SLOT for v in tree.values())
    return dict(zip(key_names(tree), branches, strict=True))


class _Fingerprinter(pickle.Pickler):
    """Pickles built-in values as they are, and any other object as what the log shows of it."""

    notices: Notices

    def reducer_override(self, value: Any) -> Any:
        if value is str:
            return NotImplemented
        is_code = isinstance(value, _CODE)
        shown = str(value) if is_code else jsonable(value, catalog.CONFIG, self.notices)
        return str, (without_addresses(shown) if type(shown) is str else shown,)


def _fingerprint(config: Any, notices: Notices) -> bytes | None:
    """Equal only for configs that are logged alike; `==` takes 1 for True, and fails on arrays."""
    stream = io.BytesIO()
    pickler = _Fingerprinter(stream, pickle.HIGHEST_PROTOCOL)
    pickler.notices = notices
    try:
        pickler.dump(config)
    except Exception:
        return None
    return stream.getvalue()
