"""A real MLflow server on 127.0.0.1, and a reader of W&B's offline files."""

import json
import os
import signal
import socket
import struct
import subprocess
import sys
import time
import urllib.request
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path


def stay_offline(folder):
    """The environment in which neither library reaches out, or writes outside `folder`."""
    return {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        # W&B would otherwise ask about the machine, cloud metadata addresses included.
        "WANDB_X_DISABLE_MACHINE_INFO": "true",
        **{f"WANDB_{kind}_DIR": str(Path(folder, kind)) for kind in ("CACHE", "CONFIG", "DATA")},
    }


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.02)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class MLflowServer:
    def __init__(self, folder):
        self.folder, self.port = Path(folder), free_port()
        self.uri = f"http://127.0.0.1:{self.port}"
        self.process = None

    def start(self):
        command = [sys.executable, "-m", "mlflow", "server", "--workers=1", "--host=127.0.0.1"]
        command += [f"--port={self.port}", f"--backend-store-uri=sqlite:///{self.folder}/runs.db"]
        environment = {**stay_offline(self.folder), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                command,
                cwd=self.folder,
                env={**os.environ, **environment},
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        wait_until(lambda: self._answers() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def stop(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        wait_until(lambda: not self._answers())

    def _answers(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), direct.open(f"{self.uri}/health", timeout=5):
            return True
        return False

    @property
    def client(self):
        from mlflow import MlflowClient

        return MlflowClient(self.uri)

    def runs(self, experiment):
        """By name."""
        found = self.client.get_experiment_by_name(experiment)
        runs = self.client.search_runs([found.experiment_id]) if found else []
        return sorted(runs, key=lambda run: run.info.run_name)

    def curve(self, run, key):
        """(step, value) in the order in which they were measured."""
        points = self.client.get_metric_history(run.info.run_id, key)
        return [(p.step, p.value) for p in sorted(points, key=lambda p: (p.timestamp, p.step))]


@dataclass
class WandbRun:
    """All the offline files of one run id."""

    record: object = None
    config: dict = field(default_factory=dict)
    rows: list = field(default_factory=list)
    #: The x axis of each name or pattern.
    axes: dict = field(default_factory=dict)
    exit_codes: list = field(default_factory=list)
    artifacts: list = field(default_factory=list)
    folders: list = field(default_factory=list)

    def curve(self, key):
        return [(row[self.axes["*"]], row[key]) for row in self.rows if key in row]


def wandb_runs(folder):
    """By name."""
    runs = defaultdict(WandbRun)
    for path in sorted(Path(folder).glob("**/offline-run-*/*.wandb"), key=os.path.getmtime):
        run = runs[path.stem]
        run.folders.append(path.parent)
        for record in _records(path):
            match record.WhichOneof("record_type"):
                case "run":
                    run.record = record.run
                    run.config.update(_values(record.run.config.update))
                case "config":
                    run.config.update(_values(record.config.update))
                case "history":
                    run.rows.append({**_values(record.history.item)})
                    run.rows[-1].setdefault("_step", record.history.step.num)
                case "metric":
                    metric = record.metric
                    run.axes[metric.glob_name or metric.name] = metric.step_metric
                case "exit":
                    run.exit_codes.append(record.exit.exit_code)
                case "artifact":
                    run.artifacts.append(record.artifact)
    return sorted(runs.values(), key=lambda run: run.record.display_name)


def _values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def _records(path):
    """LevelDB's log format: records cut into chunks that never cross a 32 KiB block."""
    from wandb.proto.wandb_internal_pb2 import Record

    block, header, last_chunks = 32768, 7, (1, 4)
    data, at, pending = path.read_bytes(), header, b""
    while at + header <= len(data):
        if block - at % block < header:
            at += block - at % block
            continue
        _, length, kind = struct.unpack_from("<IHB", data, at)
        pending += data[at + header : at + header + length]
        at += header + length
        if kind in last_chunks:
            yield Record.FromString(pending)
            pending = b""
