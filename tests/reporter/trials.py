"""Real Trial objects, without a cluster."""

from ray.tune.experiment import Trial

NAN = float("nan")
NEW = {"num_env_steps_sampled_lifetime": 6000, "env_runners": {"episode_return_mean": 41.5}}


def make_trial(name, *results, status=Trial.RUNNING, **parameters):
    trial = Trial("t", stub=True, trial_id=name, config=parameters, evaluated_params={**parameters})
    trial.status = status
    for result in results:
        advance(trial, result)
    return trial


def advance(trial, result):
    iteration = trial.run_metadata.last_result.get("training_iteration", 0) + 1
    trial.update_last_result({**result, "training_iteration": iteration, "config": trial.config})


def last_table(text):
    """The rows of the last table in some output, each as {header: cell}."""
    lines = text.splitlines()
    top = max(at for at, line in enumerate(lines) if line.startswith("Trial name"))
    headers = cells(lines[top])
    rows = []
    for line in lines[top + 2 :]:
        if len(cells(line)) != len(headers):
            break
        rows.append(dict(zip(headers, cells(line), strict=True)))
    return rows


def cells(line):
    return [cell.strip() for cell in line.replace("* ", "*  ").split("  ") if cell.strip()]
