"""Writes small sweeps as Ray leaves them, and runs the command on them."""

import json

from click.testing import CliRunner

from tune_metric_reporter.cli import main

REWARD = "env_runners/episode_return_mean"


def rllib(rewards, steps=None, old=False):
    """Results with these rewards, 100 env steps apart unless `steps` says otherwise."""
    steps = steps or [100 * (at + 1) for at in range(len(rewards))]
    for iteration, (reward, step) in enumerate(zip(rewards, steps, strict=True), 1):
        result = {"episode_reward_mean": reward, "timesteps_total": step}
        if not old:
            result = {
                "env_runners": {"episode_return_mean": reward},
                "num_env_steps_sampled_lifetime": step,
            }
        yield {**result, "training_iteration": iteration, "time_total_s": 2.0 * iteration}


def plain(**series):
    rows = zip(*series.values(), strict=True)
    return [
        {
            **{k: v for k, v in zip(series, row, strict=True) if v is not None},
            "training_iteration": at,
        }
        for at, row in enumerate(rows, 1)
    ]


def write_sweep(folder, trials, trainable="PPO", statuses=None, fixed=None, metric=None):
    """`trials` holds (searched parameters, results). Returns the folder."""
    states = []
    for number, (searched, results) in enumerate(trials):
        trial_id = f"abcde_{number:05}"
        own = folder / f"{trainable}_{trial_id}_{number}_2025-01-01_00-00-00"
        own.mkdir(parents=True)
        config = {**(fixed or {}), **searched}
        lines = (
            json.dumps({**result, "trial_id": trial_id, "config": config}) for result in results
        )
        (own / "result.json").write_text("".join(line + "\n" for line in lines))
        (own / "params.json").write_text(json.dumps(config))
        state = {
            "relative_logdir": own.name,
            "trial_id": trial_id,
            "trainable_name": trainable,
            "status": (statuses or {}).get(number, "TERMINATED"),
            "evaluated_params": searched,
        }
        states.append([json.dumps(state), "{}"])
    state = {"trial_data": states, "runner_data": {"_metric": metric}}
    (folder / "experiment_state-2025-01-01_00-00-00.json").write_text(json.dumps(state))
    return folder


def by_seed(finals, **options):
    """{lr: each seed's last reward} as trials that rise to it in three results."""
    return [
        ({"lr": lr, "seed": seed}, rllib([final / 4, final / 2, final], **options))
        for lr, values in finals.items()
        for seed, final in enumerate(values)
    ]


def run(*arguments, **options):
    return CliRunner(**options).invoke(main, list(map(str, arguments)), catch_exceptions=False)


def output(*arguments, **options):
    outcome = run(*arguments, **options)
    assert outcome.exit_code == 0, outcome.output
    return outcome.stdout


def as_json(*arguments):
    return json.loads(output(*arguments, "--format", "json"))


def error_of(*arguments):
    outcome = run(*arguments)
    assert outcome.exit_code and not outcome.stdout
    return outcome.stderr
