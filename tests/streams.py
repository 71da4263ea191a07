"""Result streams recorded from real Tune runs, named `<Ray version>-<run>`."""

import gzip
import json
from pathlib import Path

import numpy as np

DATA = Path(__file__).parent / "data"
STREAMS = sorted(path.name.removesuffix(".jsonl.gz") for path in DATA.glob("*.jsonl.gz"))


def _restore_types(node):
    if "__object__" in node:
        return node["repr"]
    if "__numpy__" in node:
        return np.asarray(node["value"], node["__numpy__"])[()]
    return node


def load_stream(name):
    text = gzip.decompress((DATA / f"{name}.jsonl.gz").read_bytes())
    return [json.loads(line, object_hook=_restore_types) for line in text.splitlines()]
