"""Encodes results as the lines of result.json, in Ray's format."""

import io
import json
import pickle
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from types import FunctionType
from typing import Any

from ..metrics import catalog
from ..metrics.flatten import Scan, Shape, scan_tree
from ..metrics.limits import within_limits
from ..metrics.notices import Notices
from .jsonable import as_array, jsonable, key_names, single, without_addresses
from .kept_keys import KeptKeys
from .number_text import bulk_json, number_list_text
from .value_text import printer_for

_CODE = (type, FunctionType)
_VALUE_SLOT, _CONFIG_SLOT = uuid.uuid4().hex, uuid.uuid4().hex
_CONSTANTS = {True: "true", False: "false", None: "null"}

_encode = json.JSONEncoder(check_circular=False).encode


def scan_logged(result: Mapping[Any, Any], notices: Notices) -> Scan:
    """Takes apart all of a result but its config. Unlike `scan`, it keeps the aliases."""
    scanned = scan_tree(result, without=[catalog.CONFIG])
    if scanned.problem:
        notices.once(scanned.problem, scanned.problem)
    return scanned


class LineEncoder:
    """Encodes the results of one trial.

    The text around the values is made once per shape. Most of a line is the config, which is
    encoded again only when it has changed.
    """

    def __init__(self, notices: Notices, kept: KeptKeys) -> None:
        self._notices = notices
        self._kept = kept
        self._fingerprint: bytes | None = None
        self._config = ""

    def encode(self, result: Mapping[Any, Any]) -> bytes:
        shape, values, _ = scan_logged(result, self._notices)
        config_at = list(result).index(catalog.CONFIG) if catalog.CONFIG in result else None
        template = shape.derived(
            (_Template, config_at, self._kept.excluded),
            lambda shape: _Template(shape, result, self._kept),
        )
        texts = template.printer.texts(values, True, self._text_of)
        config = "" if config_at is None else self._encode_config(result[catalog.CONFIG])
        return template.fill(texts, config).encode()

    def _text_of(self, value: Any, path: str) -> str:
        if type(value) is str:
            return _encode(value)
        if value is None or type(value) is bool:
            return _CONSTANTS[value]
        numbers = number_list_text(value, as_json=True) or bulk_json(value)
        return numbers or _encode(jsonable(single(value), path, self._notices))

    def _encode_config(self, config: Any) -> str:
        fingerprint = _fingerprint(config, self._notices)
        if fingerprint is None or fingerprint != self._fingerprint:
            self._config = _encode(jsonable(config, catalog.CONFIG, self._notices))
            self._fingerprint = fingerprint
        return self._config


class _Template:
    """The line for one shape of result, cut into pieces where its values and its config go.

    It is made by encoding a *skeleton*: the result with a unique marker in place of each value.
    """

    def __init__(self, shape: Shape, result: Mapping[Any, Any], kept: KeptKeys) -> None:
        self.printer = printer_for(shape, kept)
        tree, _ = within_limits(result, without=[catalog.CONFIG])
        entries = list(_skeleton(tree, iter(shape.paths), kept, "").items())
        if catalog.CONFIG in result:
            entries.insert(list(result).index(catalog.CONFIG), (catalog.CONFIG, _CONFIG_SLOT))
        line = _encode(dict(entries)) + "\n"
        before, slot, _ = line.partition(_encode(_CONFIG_SLOT))
        self._config_at = before.count(_VALUE_SLOT) if slot else None
        self._pieces = re.split(f'"(?:{_VALUE_SLOT}|{_CONFIG_SLOT})"', line)

    def fill(self, texts: Sequence[str], config: str) -> str:
        if (at := self._config_at) is not None:
            texts = [*texts[:at], config, *texts[at:]]
        line = [""] * (2 * len(texts) + 1)
        line[::2], line[1::2] = self._pieces, texts
        return "".join(line)


def _skeleton(
    tree: dict[Any, Any], paths: Iterator[str], kept: KeptKeys, prefix: str
) -> dict[str, Any]:
    """`paths` yields the path of each value in turn. A group that loses all its values goes too."""
    skeleton: dict[str, Any] = {}
    for name, value in zip(key_names(tree), tree.values(), strict=True):
        if type(value) is not dict:
            if next(paths) in kept:
                skeleton[name] = _VALUE_SLOT
        elif branch := _skeleton(value, paths, kept, f"{prefix}{name}/"):
            skeleton[name] = branch
        elif not value and prefix + name in kept:
            skeleton[name] = {}
    return skeleton


class _Fingerprinter(pickle.Pickler):
    """Pickles built-in values as they are, and any other object as what the log shows of it."""

    notices: Notices

    def reducer_override(self, value: Any) -> Any:
        if value is str:
            return NotImplemented
        if isinstance(value, _CODE):
            return str, (without_addresses(str(value)),)
        if (array := as_array(value)) is not None:
            return str, (array.dtype.str, array.shape, array.tobytes())
        shown = jsonable(value, catalog.CONFIG, self.notices)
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
