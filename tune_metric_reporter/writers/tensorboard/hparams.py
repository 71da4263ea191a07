"""A trial's row in the HParams dashboard, as `HParamsPluginData` messages.

No experiment summary is written: with one, TensorBoard shows a single trial's columns.
"""

import math
from collections.abc import Mapping
from typing import Any

from ...metrics.numbers import as_float, as_number
from ..jsonable import without_addresses
from . import wire

Parameter = bool | float | str

START_TAG, END_TAG = "_hparams_/session_start_info", "_hparams_/session_end_info"

_MAX_TEXT = 1000
_SUCCESS, _FAILURE = 1, 2


def as_parameter(value: Any) -> Parameter:
    """One of the three types that HParams holds. Copies of an object give equal strings."""
    if isinstance(value, str):
        return str.__str__(value)
    number = as_number(value)
    if number is not None and math.isfinite(as_float(number)):
        return bool(number) if type(value).__name__ in ("bool", "bool_") else float(number)
    name = getattr(value, "__name__", None)
    return name if isinstance(name, str) else without_addresses(str(value))[:_MAX_TEXT]


def session_start(parameters: Mapping[str, Parameter], wall_time: float) -> bytes:
    entries = (wire.text_field(1, k) + wire.field(2, _any_value(v)) for k, v in parameters.items())
    info = b"".join(wire.field(1, entry) for entry in entries) + wire.double_field(5, wall_time)
    return wire.value(START_TAG, wire.metadata("hparams", wire.field(3, info)))


def session_end(failed: bool, wall_time: float) -> bytes:
    info = wire.integer_field(1, _FAILURE if failed else _SUCCESS) + wire.double_field(2, wall_time)
    return wire.value(END_TAG, wire.metadata("hparams", wire.field(4, info)))


def _any_value(parameter: Parameter) -> bytes:
    """A `google.protobuf.Value`."""
    if isinstance(parameter, bool):
        return wire.integer_field(4, parameter)
    if isinstance(parameter, str):
        return wire.text_field(3, parameter)
    return wire.double_field(2, parameter)
