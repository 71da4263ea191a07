"""Reads event files with TensorBoard's own code."""

from collections import defaultdict
from pathlib import Path

from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
from tensorboard.util.tensor_util import make_ndarray


def event_files(folder):
    return sorted(Path(folder).glob("events.out.tfevents.*"))


def raw_values(folder):
    """Every (step, Summary.Value) in the files, before any loader merges or drops one."""
    for path in event_files(folder):
        for event in LegacyEventFileLoader(str(path)).Load():
            for value in event.summary.value:
                yield event.step, value


def series(folder, plugin="scalars", prefix="ray/tune/"):
    """{tag without its prefix: [(step, value), ...]}, as TensorBoard's Python loader holds it."""
    loader = EventAccumulator(str(folder), size_guidance={"tensors": 0})
    loader.Reload()
    tags = loader.PluginTagToContent(plugin) if plugin in loader.ActivePlugins() else ()
    return {
        tag.removeprefix(prefix): [
            (point.step, make_ndarray(point.tensor_proto).tolist()) for point in loader.Tensors(tag)
        ]
        for tag in tags
    }


def histograms(folder):
    found = defaultdict(list)
    for step, value in raw_values(folder):
        if value.HasField("histo"):
            found[value.tag.removeprefix("ray/tune/")].append((step, value.histo))
    return dict(found)


def session(folder):
    """The parameters and the end status (None if there is none) that HParams will show."""
    records = {}
    for _, value in raw_values(folder):
        if value.metadata.plugin_data.plugin_name == "hparams":
            data = HParamsPluginData.FromString(value.metadata.plugin_data.content)
            records.setdefault(data.WhichOneof("data"), data)
    assert "experiment" not in records
    hparams = records["session_start_info"].session_start_info.hparams
    end = records.get("session_end_info")
    status = end and {1: "success", 2: "failure"}[end.session_end_info.status]
    return {name: getattr(v, v.WhichOneof("kind")) for name, v in hparams.items()}, status
