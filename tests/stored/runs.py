"""Writes folders as Ray leaves them, and runs the command on them."""

import csv
import json

from click.testing import CliRunner

from tune_metric_reporter.cli import main
from tune_metric_reporter.metrics.flatten import flatten


def rllib(iteration, reward, old=False, **more):
    common = {"training_iteration": iteration, "timestamp": 1_700_000_000 + iteration, **more}
    if old:
        return {"episode_reward_mean": reward, "timesteps_total": 100 * iteration, **common}
    episodes = {} if reward is None else {"episode_return_mean": reward}
    return {"env_runners": episodes, "num_env_steps_sampled_lifetime": 100 * iteration, **common}


def lines(results):
    return "".join(json.dumps(result, default=lambda v: v.tolist()) + "\n" for result in results)


def write_trial(folder, results=(), params=None):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "result.json").write_text(lines(results))
    if params is not None:
        (folder / "params.json").write_text(json.dumps(params))
    return folder


def write_csv(folder, results):
    folder.mkdir(parents=True, exist_ok=True)
    rows = list(map(flatten, results))
    with (folder / "progress.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list({key: None for row in rows for key in row}))
        writer.writeheader()
        writer.writerows(rows)
    return folder


def append(path, text):
    with path.open("a", newline="") as file:
        file.write(text)


def write_state(folder, trials, date="2025-01-01_00-00-00", metric=None):
    """`trials` is {folder name: (status, searched parameters[, more fields of the trial])}."""
    states = []
    for name, (status, searched, *more) in trials.items():
        trial = {"relative_logdir": name, "status": status, "evaluated_params": searched}
        trial.update(*more)
        metadata = {key: trial.pop(key) for key in ("last_result", "num_failures") if key in trial}
        states.append([json.dumps(trial), json.dumps(metadata)])
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"experiment_state-{date}.json"
    path.write_text(json.dumps({"trial_data": states, "runner_data": {"_metric": metric}}))
    return path


def write_goal(folder, *objectives):
    record = {"kind": "goal", "trial_id": folder.name, "objectives": objectives}
    append(folder / "tune_metrics.jsonl", lines([{"kind": "of a later release"}, record]))


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def records(*arguments):
    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    outcome = run("show", *arguments, "--format", "json")
    assert outcome.exit_code == 0, outcome.output
    return json.loads(outcome.stdout, parse_constant=refuse)


def column(header, *arguments):
    return [record[header] for record in records(*arguments)]


def error_of(*arguments):
    outcome = run(*arguments)
    assert (outcome.exit_code, outcome.stdout) == (1, "")
    (line,) = outcome.stderr.splitlines()
    return line
