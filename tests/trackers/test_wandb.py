"""`DedupWandbLogger`, by the offline files that W&B writes."""

import inspect
import math
import os
from types import SimpleNamespace

import numpy as np
import pytest
from pyarrow.fs import LocalFileSystem
from ray.air.integrations.wandb import WandbLoggerCallback

from tests.streams import load_stream
from tests.trackers.driving import Trial, log_all, running
from tests.trackers.services import wandb_runs
from tune_metric_reporter import DedupWandbLogger

wandb = pytest.importorskip("wandb")
pytestmark = pytest.mark.slow


def test_it_takes_rays_arguments_in_rays_order():
    rays, ours = (
        [(p.name, p.default) for p in inspect.signature(cls).parameters.values()]
        for cls in (WandbLoggerCallback, DedupWandbLogger)
    )
    assert ours[: len(rays) - 1] == rays[:-1]


def test_recorded_ppo_arrives_once_at_its_env_steps(tmp_path):
    results = load_stream("2.9.3-ppo-eval")
    logger = DedupWandbLogger("project", "group", tags=["baseline"], job_type="train")
    log_all(logger, Trial(tmp_path, {"lr": 0.1, "callbacks": object}), results)
    [run] = wandb_runs(tmp_path)
    rewards = [(result["timesteps_total"], result["episode_reward_mean"]) for result in results]
    assert run.curve("episode_reward_mean") == rewards
    assert [row["_step"] for row in run.rows] == [r["training_iteration"] for r in results]
    keys = {key for row in run.rows for key in row}
    assert keys.isdisjoint({"sampler_results/episode_reward_mean", "done", "pid", "config/lr"})
    record = run.record
    assert (record.project, record.run_group, record.job_type) == ("project", "group", "train")
    assert (record.run_id, record.display_name, record.tags) == ("trial", "trial", ["baseline"])
    assert (run.config["lr"], run.config["gamma"]) == (0.1, results[0]["config"]["gamma"])
    assert run.config["pid"] == results[0]["pid"] and "callbacks" not in run.config
    assert (run.exit_codes, logger.unsent) == ([0], {})


def test_excludes_log_config_and_reserved_keys(tmp_path):
    config = {"lr": 0.1, "private": 1, "table": "x" * 2_000_000}
    logger = DedupWandbLogger("project", excludes=["private", "timers"], log_config=True)
    result = {"timers": {"a": 1}, "timers_on": 2, "_step": 99, "loss": math.nan, "config": config}
    log_all(logger, Trial(tmp_path, config), [result])
    [run] = wandb_runs(tmp_path)
    [row] = run.rows
    assert (row["timers_on"], row["config/lr"], row["reported/_step"]) == (2, 0.1, 99)
    assert math.isnan(row["loss"]) and "timers/a" not in row and "config/private" not in row
    assert run.config.keys().isdisjoint({"private", "table"})
    assert run.record.run_group == "sweep"


def test_media_arrive_and_one_that_cannot_costs_no_number(tmp_path, caplog):
    picture = np.zeros((4, 4, 3), np.uint8)
    logger = DedupWandbLogger("project", image_kwargs={"caption": "frame"})
    media = {
        "picture": picture,
        "batch": np.stack([picture, picture + 1]),
        "listed": [wandb.Image(picture)],
        "histogram": wandb.Histogram([1, 2, 3]),
        "broken": np.zeros((4, 4, 7), np.uint8),
    }
    with running(logger, Trial(tmp_path)) as report:
        report({**media, "score": 1, "returns": [1.0, 2.0]})
        picture += 255
    [run] = wandb_runs(tmp_path)
    [row] = run.rows
    assert (row["picture._type"], row["picture.caption"]) == ("image-file", "frame")
    assert (row["batch.count"], row["listed.count"]) == (2, 1)
    assert (row["histogram._type"], row["score"]) == ("histogram", 1)
    assert 'cannot show "broken"' in caplog.text and "returns" not in row
    image = pytest.importorskip("PIL.Image").open(run.folders[0] / "files" / row["picture.path"])
    assert not np.asarray(image).any()


def test_videos_get_video_kwargs(tmp_path, monkeypatch):
    # Encoding a real one takes moviepy and ffmpeg.
    monkeypatch.setattr(wandb, "Video", lambda frames, fps: f"{frames.shape} at {fps}")
    logger = DedupWandbLogger("project", video_kwargs={"fps": 7})
    log_all(logger, Trial(tmp_path), [{"video": np.zeros((1, 2, 3, 4, 4), np.uint8)}])
    assert wandb_runs(tmp_path)[0].rows[0]["video"] == "(2, 3, 4, 4) at 7"


def test_checkpoints_become_artifacts(tmp_path):
    (tmp_path / "checkpoint").mkdir()
    (tmp_path / "checkpoint" / "weights.bin").write_bytes(b"1")
    trial, logger = Trial(tmp_path, name="a b"), DedupWandbLogger("p", upload_checkpoints=True)
    with running(logger, trial):
        for name in ("deleted", "checkpoint"):
            path = str(tmp_path / name)
            trial.checkpoint = SimpleNamespace(filesystem=LocalFileSystem(), path=path)
            logger.log_trial_save(trial)
    [artifact] = wandb_runs(tmp_path)[0].artifacts
    assert (artifact.name, artifact.type) == ("checkpoint_a_b", "model")
    assert [entry.path for entry in artifact.manifest.contents] == ["weights.bin"]
    assert logger.unsent == {"uploads": 1}


def note_run(run):
    run.config["hooked"] = True


def test_rays_variables_and_hook_work_and_a_run_of_the_users_is_left_alone(tmp_path):
    os.environ.update(WANDB_PROJECT_NAME="named", WANDB_GROUP_NAME="grouped")
    os.environ["WANDB_PROCESS_RUN_INFO_HOOK"] = f"{__name__}.note_run"
    with wandb.init(dir=tmp_path, name="user", mode="offline", settings={"console": "off"}) as own:
        log_all(DedupWandbLogger(reinit=True), Trial(tmp_path), [{"a": 1}])
        assert wandb.run is own
        own.log({"b": 2})
    ours, users = wandb_runs(tmp_path)
    assert (ours.record.project, ours.record.run_group) == ("named", "grouped")
    assert ours.config["hooked"] and [row["b"] for row in users.rows] == [2]


def test_a_missing_project_is_refused_before_training():
    with pytest.raises(ValueError, match="project name"):
        DedupWandbLogger().setup()


def test_disabled_mode_sends_nothing_and_reports_nothing(tmp_path, caplog):
    logger = DedupWandbLogger("project", mode="disabled")
    log_all(logger, Trial(tmp_path, {"lr": 1}), [{"a": 1}])
    assert (wandb_runs(tmp_path), logger.unsent) == ([], {})
    assert "WARNING" not in caplog.text


def test_a_subclass_may_name_group_and_tag_each_run(tmp_path):
    class Naming(DedupWandbLogger):
        def log_trial_start(self, trial):
            self.kwargs["name"], self.group = f"run {trial}", f"group {trial}"
            self.kwargs["tags"][:] = [str(trial)]
            super().log_trial_start(trial)

    logger, trials = Naming("project", tags=[]), [Trial(tmp_path, name=name) for name in "ab"]
    logger.setup()
    for trial in trials:
        logger.log_trial_start(trial)
    logger.on_experiment_end(trials)
    records = [run.record for run in wandb_runs(tmp_path)]
    assert [(r.display_name, r.run_group, r.tags) for r in records] == [
        ("run a", "group a", ["a"]),
        ("run b", "group b", ["b"]),
    ]
