"""Spells results as the lines of result.json, as Ray does."""

import io
import json
import pickle
import uuid
from collections.abc import Mapping
from contextlib import suppress
from types import FunctionType
from typing import Any

from ..metrics import catalog
from ..metrics.limits import within_limits
from ..metrics.notices import Notices
from ..metrics.shape import Scan, Shape, picker, scan_tree
from .plain import key_text, plain, plain_tree, without_addresses

_CODE = (type, FunctionType)
_CONFIG_SLOT = uuid.uuid4().hex
_QUOTED_SLOT = json.dumps(_CONFIG_SLOT).encode()


def scan_logged(result: Mapping[Any, Any], notices: Notices) -> Scan:
    """Takes apart all of a result but its config. Unlike `scan`, it keeps the aliases."""
    logged = dict(result)
    logged.pop(catalog.CONFIG, None)
    scanned = scan_tree(logged, origin=result)
    if scanned.problem:
        notices.once(scanned.problem, scanned.problem)
    return scanned


def plain_config(config: Any, notices: Notices) -> Any:
    if not isinstance(config, Mapping):
        return plain(config, catalog.CONFIG, notices)
    bounded, problem = within_limits({catalog.CONFIG: config})
    if problem:
        notices.once(problem, problem)
    return plain_tree(bounded.get(catalog.CONFIG, {}), notices)


class LineEncoder:
    """Encodes the results of one trial. Most of a line is its config, which seldom changes."""

    def __init__(self, notices: Notices) -> None:
        self._notices = notices
        self._encoder = json.JSONEncoder(
            check_circular=False, default=lambda value: plain(value, type(value).__name__, notices)
        )
        self._fingerprint: bytes | None = None
        self._config = b""

    def encode(self, result: Mapping[Any, Any]) -> bytes:
        line = self._encode_without_config(result).encode() + b"\n"
        if catalog.CONFIG not in result:
            return line
        return line.replace(_QUOTED_SLOT, self._encode_config(result[catalog.CONFIG]), 1)

    def _encode_without_config(self, result: Mapping[Any, Any]) -> str:
        slot = {catalog.CONFIG: _CONFIG_SLOT} if catalog.CONFIG in result else {}
        shape, values, problem = scan_logged(result, self._notices)
        if not problem and shape.derived(_Risks, _Risks).are_absent(values):
            # The encoder refuses keys such as numpy's integers.
            with suppress(TypeError, ValueError):
                return self._encoder.encode({**result, **slot})
        bounded, _ = within_limits(result)
        return self._encoder.encode(plain_tree({**bounded, **slot}, self._notices))

    def _encode_config(self, config: Any) -> bytes:
        fingerprint = _fingerprint(config, self._notices)
        if fingerprint is None or fingerprint != self._fingerprint:
            self._config = self._encoder.encode(plain_config(config, self._notices)).encode()
            self._fingerprint = fingerprint
        return self._config


class _Risks:
    """What the standard encoder gets wrong: keys that it spells alike, and endless nesting."""

    def __init__(self, shape: Shape) -> None:
        odd = {keys for keys in shape.chains if set(map(type, keys)) != {str}}
        self._keys_clash = bool(odd) and _keys_clash(shape.chains)
        self._pick_lists = picker(
            [at for at, kind in enumerate(shape.types) if issubclass(kind, list | tuple)]
        )

    def are_absent(self, values: Any) -> bool:
        return not self._keys_clash and not any(
            issubclass(kind, list | tuple | dict)
            for items in self._pick_lists(values)
            for kind in set(map(type, items))
        )


def _keys_clash(chains: list[tuple[Any, ...]]) -> bool:
    branches = {keys[:depth] for keys in chains for depth in range(1, len(keys) + 1)}
    return len({(keys[:-1], key_text(keys[-1])) for keys in branches}) < len(branches)


class _Fingerprinter(pickle.Pickler):
    """Pickles built-in values as they are, and any other object as what the log shows of it."""

    notices: Notices

    def reducer_override(self, value: Any) -> Any:
        if value is str:
            return NotImplemented
        is_code = isinstance(value, _CODE)
        shown = str(value) if is_code else plain(value, catalog.CONFIG, self.notices)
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
