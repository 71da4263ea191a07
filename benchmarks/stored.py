"""CPU time of reading stored experiments, beside Ray's ExperimentAnalysis."""

import copy
import json
import os
import resource
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

from benchmarks.common import cpu_seconds, interleaved, muted, print_table, replayed_results
from tune_metric_reporter import load_experiment
from tune_metric_reporter.cli import main as command
from tune_metric_reporter.local_ray import local_ray

RESULTS = 500
# The stream, the metric to rank by, and as many trials as Ray's reader can be waited for.
LARGE = [
    ("2.61.0-function", "train/loss", 100),
    ("2.61.0-ppo", "reward", 20),
    ("2.9.3-ppo-custom-metrics", "reward", 20),
]


def real_experiment(storage):
    with muted(), local_ray(num_cpus=1):
        from tests.tuning import fit

        fit(lambda config: {"score": 1}, storage, verbose=0)
    return storage / "experiment"


def write_experiment(template, folder, stream, trials, count):
    """Copies of the template's trial, all with the same recorded results."""
    from ray.tune import ExperimentAnalysis
    from ray.tune.experiment import Trial

    results = list(replayed_results(stream, count))
    for result in results:  # Else each round of the recording would pass for a restore.
        result["iterations_since_restore"] = result["training_iteration"]
    model = ExperimentAnalysis(str(template)).trials[0]
    model.config = results[-1]["config"]
    model.update_last_result(results[-1])
    folder.mkdir()
    lines = folder / "lines"
    lines.write_text("".join(json.dumps(r, default=lambda v: v.tolist()) + "\n" for r in results))
    states = []
    for number in range(trials):
        trial = Trial.from_json_state(model.get_json_state()[0], stub=True)
        trial.trial_id, trial.run_metadata = f"abcde_{number:05}", model.run_metadata
        trial.config, trial.evaluated_params = {**model.config, "seed": number}, {"seed": number}
        trial.storage = copy.copy(model.storage)
        trial.relative_logdir = trial.storage.trial_dir_name = f"trial_{trial.trial_id}"
        trial.invalidate_json_state()
        states.append(trial.get_json_state())
        (folder / trial.relative_logdir).mkdir()
        os.link(lines, folder / trial.relative_logdir / "result.json")
        (folder / trial.relative_logdir / "params.json").write_text(json.dumps(trial.config))
    lines.unlink()
    (folder / "experiment_state-2025.json").write_text(json.dumps({"trial_data": states}))
    return str(folder)


def process_seconds(*arguments):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def run_command(*arguments):
    with muted():
        command(list(arguments), standalone_mode=False)


def rays_frames(folder, trials):
    from ray.tune import ExperimentAnalysis

    assert sum(map(len, ExperimentAnalysis(folder).trial_dataframes.values())) == trials * RESULTS


def our_frame(folder, metric, trials):
    assert len(load_experiment(folder).dataframe(metric, "iter")) == trials * RESULTS


def start_up(folder):
    rays, ours = interleaved(
        {
            "ray": partial(process_seconds, "-c", "import ray.tune"),
            "show": partial(process_seconds, "-m", "tune_metric_reporter", "show", folder),
        },
        rounds=3,
    ).values()
    title = "CPU seconds of a whole process, on 4 PPO trials of 20 results"
    row = [f"{rays:.2f}", f"{ours:.2f}", f"{ours / rays:.2f}"]
    print_table(title, ["import ray.tune", "show", "ratio"], [row])


def large_row(folder, metric, trials):
    works = [
        partial(rays_frames, folder, trials),
        partial(run_command, "show", folder, "--metric", metric, "--mode", "max"),
        partial(run_command, "names", folder),
        partial(our_frame, folder, metric, trials),
    ]
    seconds = interleaved({work: partial(cpu_seconds, work) for work in works})
    rays, *ours = seconds.values()
    return [f"{rays:.2f}", *(f"{own:.2f} ({rays / own:.1f}x)" for own in ours)]


def rebuild_row(folder):
    seconds = cpu_seconds(partial(run_command, "tensorboard", folder, "--out", folder + "-timed"))
    tracemalloc.start()
    run_command("tensorboard", folder, "--out", folder + "-traced")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [f"{seconds:.2f}", f"{peak / 2**20:.1f}"]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        write = partial(write_experiment, real_experiment(root))
        start_up(write(root / "small", "2.61.0-ppo", 4, 20))

        rows = [
            [stream, n, *large_row(write(root / stream, stream, n, RESULTS), metric, n)]
            for stream, metric, n in LARGE
        ]
        title = f"CPU seconds on trials of {RESULTS} results, imports aside"
        headers = ["Results", "Trials", "ExperimentAnalysis", "show", "names", ".dataframe"]
        print_table(title, headers, rows)

        rows = [
            [f"{count:,}", *rebuild_row(write(root / str(count), "2.61.0-ppo", 1, count))]
            for count in (500, 2500)
        ]
        print_table("tensorboard, on one PPO trial", ["Results", "CPU seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
