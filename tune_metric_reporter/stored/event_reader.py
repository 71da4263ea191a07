"""Turns TensorBoard's event files back into results, for runs that kept nothing else.

Import it only when needed: tensorboardX is slow to import.
"""

import math
import re
import struct
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from google.protobuf.message import DecodeError
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.plugin_hparams_pb2 import HParamsPluginData

from ..metrics import catalog
from ..metrics.notices import Notices
from ..metrics.renames import spellings
from ..writers.tensorboard import StoredValue, wire
from .result_file import Result, ResultFile, UnreadableFile, check_start
from .store import Store

_PARAMETER = catalog.CONFIG + "/"
_COUNT = re.compile(f"{catalog.COUNTER}|(?:.*/)?num_.*|.*_this_iter")
_FLOAT32 = struct.Struct("<f")
# From here on, a 32-bit float no longer holds every integer.
_EXACT_COUNTS = 2**24


@dataclass
class _Point:
    """All that was logged at one step."""

    step: int
    wall_time: float
    values: Result = field(default_factory=dict)


class EventResults(ResultFile):
    """Gives flat results, with one key per tag. A histogram or an image is a `StoredValue`."""

    def __init__(
        self, store: Store, paths: Sequence[str], prefix: str | None, notices: Notices
    ) -> None:
        """`prefix` is what Tune's tags begin with, or None if another program wrote the files."""
        super().__init__(store, paths[0], notices)
        self._paths, self._prefix = paths, prefix
        #: From the HParams record. Whole only after `read`, as Ray's logger writes it last.
        self.parameters: Result = {}

    def read(self, last: int | None = None) -> Iterator[Result]:
        points = self._points() if self._prefix else _merged_by_step(self._points())
        iterations = _Iterations()
        for point in points:
            result = _result(point)
            result.setdefault(catalog.ITERATION, iterations.of(point.step, result))
            if self.parameters:
                result[catalog.CONFIG] = self.parameters | result.get(catalog.CONFIG, {})
            yield result

    def read_appended(self) -> None:
        return None

    def _points(self) -> Iterator[_Point]:
        """Ray's logger writes an event per value, so a result ends where a step or a tag recurs."""
        point = None
        for event in self._events():
            values = dict(self._values(event.summary.value))
            # The curve of a parameter is filled in backwards when the parameter first changes.
            if all(path.startswith(_PARAMETER) for path in values):
                continue
            if point and point.step == event.step and point.values.keys().isdisjoint(values):
                point.values |= values
                continue
            if point:
                yield point
            point = _Point(event.step, event.wall_time, values)
        if point:
            yield point

    def _events(self) -> Iterator[Any]:
        earlier_bytes = 0
        for path in self._paths:
            self.path = path  # For warnings.
            try:
                with self._store.open(self.path) as file:
                    check_start(file.read(100))
                    file.seek(0)
                    for count, record in enumerate(wire.records(file)):
                        yield Event.FromString(record)
                        if self.on_read and not count % 100:
                            self.on_read(earlier_bytes + file.tell())
                    earlier_bytes += file.tell()
                    # A record that is cut off by the end of the file is still being written.
                    if file.read(1):
                        raise UnreadableFile(f"it is damaged before byte {file.tell():,}")
            except (OSError, DecodeError, UnreadableFile) as error:
                self._give_up(error)

    def _values(self, summary: Iterable[Any]) -> Iterator[tuple[str, Any]]:
        prefix = self._prefix or ""
        for value in summary:
            tag, kind = value.tag, value.WhichOneof("value")
            if tag == "_hparams_/session_start_info":
                self.parameters = self.parameters or _parameters(value.metadata.plugin_data.content)
            elif not tag.startswith(prefix):
                continue
            # A NaN, an empty histogram and an empty image are the placeholders of a purge.
            elif kind == "simple_value" and not math.isnan(value.simple_value):
                yield tag.removeprefix(prefix), value.simple_value
            elif kind == "tensor" and (number := _scalar_in(value.tensor)) is not None:
                yield tag.removeprefix(prefix), number
            elif kind in ("histo", "image") and getattr(value, kind).ByteSize():
                value.ClearField("tag")
                name = "histogram" if kind == "histo" else kind
                yield tag.removeprefix(prefix), StoredValue(name, value.SerializeToString())


def _scalar_in(tensor: Any) -> float | None:
    """TensorFlow 2 writes a scalar as a tensor without dimensions."""
    if tensor.tensor_shape.dim:
        return None
    is_packed = tensor.dtype == 1 and len(tensor.tensor_content) == _FLOAT32.size  # DT_FLOAT
    packed = _FLOAT32.unpack(tensor.tensor_content) if is_packed else ()
    return next(iter([*packed, *tensor.float_val, *tensor.double_val]), None)


def _parameters(record: bytes) -> Result:
    hparams = HParamsPluginData.FromString(record).session_start_info.hparams
    fields = {name: hparams[name].WhichOneof("kind") for name in sorted(hparams)}
    return {name: _whole(getattr(hparams[name], kind)) for name, kind in fields.items() if kind}


def _merged_by_step(points: Iterable[_Point]) -> list[_Point]:
    """Other programs write their tags in any order, and going back is no sign of a restore."""
    merged: dict[int, _Point] = {}
    for point in points:
        merged.setdefault(point.step, point).values |= point.values
    return [merged[step] for step in sorted(merged)]


def _result(point: _Point) -> Result:
    """Makes counts exact integers again, and gathers the parameters."""
    result: Result = {"timestamp": point.wall_time}
    rounded_step = _FLOAT32.unpack(_FLOAT32.pack(point.step))[0]
    for path, value in point.values.items():
        if path.startswith(_PARAMETER):
            result.setdefault(catalog.CONFIG, {})[path.removeprefix(_PARAMETER)] = value
        elif not _is_count(path):
            result[path] = value
        elif point.step > _EXACT_COUNTS and value == rounded_step:
            result[path] = point.step
        else:
            result[path] = _whole(value)
    return result


class _Iterations:
    """Ray's logger charts no iteration. It is the step, unless steps count env steps."""

    def __init__(self) -> None:
        # The step of each iteration of the attempt that the trial is on.
        self._steps: list[int] = []
        self._counts_env_steps = False

    def of(self, step: int, result: Result) -> int:
        steps = self._steps
        self._counts_env_steps |= any(result.get(key) == step for key in spellings("ts"))
        if result.get("iterations_since_restore") == 1 or (steps and step < steps[-1]):
            del steps[bisect_left(steps, step) :]
        steps.append(step)
        return len(steps) if self._counts_env_steps else step


@lru_cache(maxsize=4096)
def _is_count(path: str) -> bool:
    return bool(_COUNT.fullmatch(path))


def _whole(value: Any) -> Any:
    return int(value) if type(value) is float and value.is_integer() else value
