"""Our MLflow and W&B loggers beside Ray's, on recorded PPO results.

MLflow is a real server on SQLite, and W&B is offline. CPU time and memory are summed over the
driver, the server, W&B's processes and Ray's actors.
"""

import os
import statistics
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tune_metric_reporter.local_ray import confine_ray, local_ray

confine_ray()

from ray.air.integrations.mlflow import MLflowLoggerCallback  # noqa: E402
from ray.air.integrations.wandb import WandbLoggerCallback  # noqa: E402

from benchmarks.common import muted, print_table, replayed_results  # noqa: E402
from tests.trackers.driving import Trial  # noqa: E402
from tests.trackers.services import MLflowServer, stay_offline, wandb_runs  # noqa: E402
from tune_metric_reporter import DedupMLflowLogger, DedupWandbLogger  # noqa: E402
from tune_metric_reporter.trackers import outbox  # noqa: E402

STREAM = "2.61.0-ppo"
WANDB_TRIALS, WANDB_RESULTS = 2, 200
# Ray's cluster runs with either callback.
CLUSTER = ("gcs_server", "raylet", "monitor.py", "dashboard", "agent")


def total(read):
    """The sum of `read` over this process and all that it started."""
    driver, values = psutil.Process(), []
    for process in [driver, *driver.children(recursive=True)]:
        with suppress(psutil.Error):
            command = " ".join(process.cmdline()[:3])
            if process is driver or not any(name in command for name in CLUSTER):
                values.append(read(process))
    return sum(values)


class Meter:
    """CPU seconds so far, without those spent on reading them."""

    def __init__(self):
        self._overhead = 0.0

    def cpu(self):
        start = time.thread_time()
        seconds = total(lambda process: sum(process.cpu_times()[:2])) - self._overhead
        self._overhead += time.thread_time() - start
        return seconds

    def settle(self):
        """Waits until whatever was queued has been dealt with."""
        time.sleep(outbox.LINGER_S)
        while True:
            before = self.cpu()
            time.sleep(0.5)
            if self.cpu() - before < 0.1:
                return

    @contextmanager
    def per_result(self, figures, count):
        start = self.cpu()
        yield
        figures["cpu"] = (self.cpu() - start) / count


def memory():
    """Bytes, with shared pages split between their users where the system can tell."""
    return total(lambda p: getattr(info := p.memory_full_info(), "pss", info.uss))


def timed_logging(callback, trial, results, pause_s=0.0):
    """The seconds for which each result held up the driver."""
    seconds = []
    for result in results:
        start = time.perf_counter()
        callback.log_trial_result(0, trial, result)
        seconds.append(time.perf_counter() - start)
        if pause_s:
            time.sleep(pause_s)
    return seconds


def mlflow_figures(cls, server, name, count, pause_s=0.0):
    callback, meter, figures = cls(server.uri, experiment_name=name), Meter(), {}
    trial = Trial(server.folder, name=name)
    first, *results = replayed_results(STREAM, count + 1)
    callback.setup()
    callback.log_trial_start(trial)
    callback.log_trial_result(0, trial, first)
    meter.settle()
    with meter.per_result(figures, count):
        figures["driver"] = statistics.median(timed_logging(callback, trial, results, pause_s))
        callback.log_trial_end(trial)
        callback.on_experiment_end([trial])
    [run] = server.runs(name)
    assert len(server.curve(run, "training_iteration")) == count + 1
    return figures


def wandb_figures(cls, folder):
    callback, meter, figures = cls("benchmark"), Meter(), {}
    trials = [Trial(folder, name=f"trial_{index}") for index in range(WANDB_TRIALS + 1)]
    first, *results = replayed_results(STREAM, WANDB_RESULTS + 1)
    callback.setup()
    # The first trial also pays for what all of them share.
    sizes = [memory()]
    for group in (trials[:1], trials[1:]):
        for trial in group:
            callback.log_trial_start(trial)
            callback.log_trial_result(0, trial, first)
        meter.settle()
        sizes.append(memory())
    figures["first"], figures["further"] = sizes[1] - sizes[0], (sizes[2] - sizes[1]) / WANDB_TRIALS
    with meter.per_result(figures, WANDB_RESULTS * 2):
        seconds = [timed_logging(callback, trial, results) for trial in trials[:2]]
        meter.settle()
    figures["driver"] = statistics.median(seconds[0] + seconds[1])
    for trial in trials:
        callback.log_trial_end(trial)
    callback.on_experiment_end(trials)
    assert [len(run.rows) for run in wandb_runs(folder)[:2]] == [WANDB_RESULTS + 1] * 2
    return figures


def row(label, rays, ours, key):
    unit, scale = ("MB", 2**-20) if key in ("first", "further") else ("ms", 1000)
    cells = [f"{figures[key] * scale:,.2f} {unit}" for figures in (rays, ours)]
    return label, *cells, f"{rays[key] / ours[key]:,.1f}x"


def mlflow_rows(folder):
    server = MLflowServer(folder)
    server.start()
    try:
        rays = mlflow_figures(MLflowLoggerCallback, server, "rays", 2)
        ours = mlflow_figures(DedupMLflowLogger, server, "ours", 200)
        # The worst case: iterations so slow that no two results share a request.
        linger_s, outbox.LINGER_S = outbox.LINGER_S, 0.01
        alone = mlflow_figures(DedupMLflowLogger, server, "alone", 40, pause_s=0.1)
        outbox.LINGER_S = linger_s
    finally:
        server.stop()
    return [
        row("MLflow: CPU per result, full batches", rays, ours, "cpu"),
        row("MLflow: CPU per result, each sent alone", rays, alone, "cpu"),
        row("MLflow: driver's time per result", rays, alone, "driver"),
    ]


def wandb_rows(folder):
    ours = wandb_figures(DedupWandbLogger, folder / "ours")
    # Ray's actors must start W&B processes of their own, as they do in a real run.
    os.environ.pop("WANDB_SERVICE", None)
    with local_ray(num_cpus=1, log_to_driver=False):
        rays = wandb_figures(WandbLoggerCallback, folder / "rays")
    return [
        row("W&B: memory for the first trial", rays, ours, "first"),
        row("W&B: memory per further trial", rays, ours, "further"),
        row("W&B: CPU per result", rays, ours, "cpu"),
        row("W&B: driver's time per result", rays, ours, "driver"),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, muted():
        os.environ.update(stay_offline(scratch))
        rows = mlflow_rows(Path(scratch)) + wandb_rows(Path(scratch))
    print_table("Trackers, on recorded PPO results", ["", "Ray", "Ours", "Less by"], rows)
