"""RunLogger's CPU time per result, beside Ray's own loggers and torch's SummaryWriter."""

import tempfile
from functools import partial

from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback, TBXLoggerCallback

from benchmarks import common
from benchmarks.tensorboard_logger import TorchLogger, quieten_rays_logger, replayed
from tune_metric_reporter import DedupTBLogger, RunLogger, default_callbacks

REOPENED_RESULTS = 2000


def rays_loggers():
    return [TBXLoggerCallback(), JsonLoggerCallback(), CSVLoggerCallback()]


def log_all(folder, results, make_callbacks=default_callbacks, reporter=None):
    with RunLogger(folder, callbacks=make_callbacks(), progress_reporter=reporter) as run:
        for result in results:
            run.log(result)


def measure(results, count, make_callbacks, reporter):
    """Over a run's whole life, opening and the final table included."""
    batch = list(results(count))
    with tempfile.TemporaryDirectory() as folder, common.muted():
        return common.cpu_seconds(partial(log_all, folder, batch, make_callbacks, reporter)) / count


def compare(name, results, count):
    few = max(count // 25, 4)
    seconds = common.interleaved(
        {
            "all": partial(measure, results, count, default_callbacks, None),
            "rays": partial(measure, results, few, rays_loggers, False),
            "events": partial(measure, results, count, lambda: [DedupTBLogger()], False),
            "torch": partial(measure, results, few, lambda: [TorchLogger()], False),
        }
    )
    return (
        name,
        f"{seconds['all'] * 1e6:,.0f}",
        f"{seconds['rays'] / seconds['all']:.1f}x",
        f"{seconds['events'] * 1e6:,.0f}",
        f"{seconds['torch'] / seconds['events']:.1f}x",
    )


def reopening_seconds():
    with tempfile.TemporaryDirectory() as folder, common.muted():
        log_all(folder, replayed("2.61.0-ppo", REOPENED_RESULTS))
        return common.cpu_seconds(partial(log_all, folder, ()))


def main():
    quieten_rays_logger()
    streams = ("2.61.0-ppo", "2.61.0-ppo-old-stack-custom-metrics")
    rows = [compare(name, partial(replayed, name), 500) for name in streams]
    for size, count in [(10, 2000), (1000, 200)]:
        results = partial(common.generated_results, size)
        rows.append(compare(f"{size:,} generated scalars", results, count))
    headers = ["Results", "Table and three logs, µs", "vs Ray's three loggers"]
    common.print_table("RunLogger", [*headers, "TensorBoard only, µs", "vs torch"], rows)
    print(f"Opening a run of {REOPENED_RESULTS:,} PPO results again: {reopening_seconds():.2f} s")


if __name__ == "__main__":
    main()
