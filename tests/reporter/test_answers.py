"""What the final table of a real run says is best, held against Ray's own answer."""

import random
import re
import shlex
import tempfile
from pathlib import Path
from types import SimpleNamespace

import fsspec
import pytest
from pyarrow import fs
from ray import tune
from ray.tune import ExperimentAnalysis
from ray.tune.search import Searcher

from tests.tuning import Checkpoint, CheckpointConfig, FailureConfig, fit, get_checkpoint, report
from tune_metric_reporter import MetricReporter
from tune_metric_reporter.table import SCOPES, Goal, History
from tune_metric_reporter.tune.reporter.locations import command_line, path_lines, uri_of

from .trials import NAN, advance, last_table, make_trial

pytestmark = pytest.mark.integration

MAX = {"metric": "score", "mode": "max"}


def named_best(text):
    return re.findall(r"^Best: (\S+)", text, re.MULTILINE)[-1]


@pytest.mark.parametrize("mode", ["min", "max"])
@pytest.mark.parametrize("scope", SCOPES)
def test_a_scope_scores_as_ray_does_also_with_gaps_and_nan(scope, mode, capsys):
    draw, goal = random.Random(scope + mode), Goal("score", mode, scope)
    trials = [make_trial(str(n), number=n) for n in range(8)]
    for n, trial in enumerate(trials):
        history = History(goal)
        for at in range(draw.randint(1, 25)):
            value = NAN if n > 5 and draw.random() < 0.2 else draw.random()
            advance(trial, {"score": value} if n % 2 or at % 3 == 0 else {})
            history.add(trial.last_result)
        rays = trial.metric_analysis["score"][mode if scope == "all" else scope]
        assert history.score == pytest.approx(rays, nan_ok=True)
    # The reporter saw none of these results, as after a restore.
    MetricReporter(metric="score", mode=mode, scope=scope).report(trials, True)
    analysis = object.__new__(ExperimentAnalysis)
    analysis.trials = trials
    assert named_best(capsys.readouterr().out) == str(analysis.get_best_trial("score", mode, scope))


def saving(config):
    """Reports `config["scores"]`, where None is an epoch without validation."""
    for score in config["scores"]:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "score").write_text(str(score))
            metrics = {} if score is None else {"score": score}
            report({**metrics, "other": 0}, checkpoint=Checkpoint.from_directory(folder))


@pytest.mark.parametrize(
    ("scope", "kept", "iteration", "score"),
    [("all", None, 2, 9), ("all", 2, 3, 1), ("last", None, 2, 5)],
)
@pytest.mark.usefixtures("inline")
def test_the_best_trials_checkpoint_exists_and_measured_its_score(
    scope, kept, iteration, score, tmp_path, capsys
):
    results = fit(
        saving,
        tmp_path,
        {"scores": tune.grid_search([(2, 9, 1, None), (4, 5)])},
        progress_reporter=MetricReporter(scope=scope, **MAX),
        checkpoint_config=CheckpointConfig(num_to_keep=kept),
    )
    out = capsys.readouterr().out
    best = results.get_best_result(scope=scope, **MAX)
    assert named_best(out).endswith(best.metrics["trial_id"])
    ((words, path),) = re.findall(r"^Checkpoint of \S+ · (.*)\n(.*)", out, re.MULTILINE)
    assert words == f"iteration {iteration} · score {score}"
    assert Path(path).parent == Path(best.path)
    assert Path(path, "score").read_text() == str(score)


@pytest.mark.usefixtures("inline")
def test_a_last_checkpoint_that_measured_nothing_is_named_without_a_value(tmp_path, capsys):
    one = CheckpointConfig(num_to_keep=1)
    reporter = MetricReporter(**MAX)
    fit(saving, tmp_path, {"scores": (2, None)}, progress_reporter=reporter, checkpoint_config=one)
    assert re.search(r"· iteration 2\n.*checkpoint_000001\n", capsys.readouterr().out)


def crashes_once(config):
    flag = Path(config["folder"], "crashed")
    if config["fragile"] and not flag.exists() and not get_checkpoint():
        flag.touch()
        report({"score": 99})
        report({"score": 99})
        raise OSError("node lost\nwhile saving")
    report({"score": 1 if config["fragile"] else 2})


@pytest.mark.parametrize(("scope", "failures"), [("last", ["0", "1"]), ("all", ["1", "0"])])
@pytest.mark.usefixtures("inline")
def test_a_retried_trial_is_marked_and_ranked_as_ray_ranks_it(scope, failures, tmp_path, capsys):
    results = fit(
        crashes_once,
        tmp_path,
        {"fragile": tune.grid_search([True, False]), "folder": str(tmp_path)},
        progress_reporter=MetricReporter(scope=scope, **MAX),
        failure_config=FailureConfig(max_failures=1),
    )
    out = capsys.readouterr().out
    assert [row["failures"] for row in last_table(out)] == failures
    assert named_best(out).endswith(results.get_best_result(scope=scope, **MAX).metrics["trial_id"])
    assert "1 trial retried after: OSError: node lost ... while saving\n" in out


def lucky(config):
    report({"score": {0.1: [10, 15, 95], 0.01: [68, 70, 72]}[config["lr"]][config["fold"]]})


@pytest.mark.usefixtures("inline")
def test_a_sweep_over_folds_names_the_best_setting(tmp_path, capsys):
    space = {"lr": tune.grid_search([0.1, 0.01]), "fold": tune.grid_search([0, 1, 2])}
    fit(lucky, tmp_path, space, MAX, progress_reporter=MetricReporter(over="fold"))
    assert "Best setting: lr=0.01 · score 70 ± 4.97 (95% interval, n=3)" in capsys.readouterr().out


class TwoAims(Searcher):
    def __init__(self):
        super().__init__(metric=["loss", "speed"], mode=["min", "max"])
        self.points = [(1, 1), (2, 0), (3, 9)]

    def suggest(self, trial_id):
        return {"point": self.points.pop()}

    def on_trial_complete(self, trial_id, result=None, error=False):
        pass


@pytest.mark.usefixtures("inline")
def test_a_multi_objective_searchers_front_is_marked(tmp_path, capsys):
    def measure(config):
        report(dict(zip(["loss", "speed"], config["point"], strict=True)))

    search = {"search_alg": TwoAims(), "num_samples": 3}
    fit(measure, tmp_path, None, search, progress_reporter=MetricReporter())
    out = capsys.readouterr().out
    assert [(row["Pareto"], row["loss"], row["speed"]) for row in last_table(out)] == [
        ("yes", "1", "1"),
        ("yes", "3", "9"),
    ]
    assert "Pareto front: 2 trials · min loss, max speed" in out


class AddsF1(tune.Callback):
    def on_trial_result(self, iteration, trials, trial, result, **info):
        result["f1"] = result["score"] / 10


@pytest.mark.usefixtures("inline")
def test_a_metric_that_a_callback_adds_has_its_whole_course(tmp_path, capsys):
    reporter = MetricReporter(metric="f1", mode="max")
    options = {"progress_reporter": reporter, "callbacks": [AddsF1()]}
    if "f1" not in fit(saving, tmp_path, {"scores": (1, 9, 5)}, **options)[0].metrics:
        pytest.skip("This Ray gives callbacks a copy of the result.")
    (row,) = last_table(capsys.readouterr().out)
    assert (row["f1"], row["peak"], row["trend"]) == ("0.5", "0.9", "▁▇▄")


@pytest.mark.usefixtures("inline")
def test_without_a_tensorboard_logger_there_is_no_command(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("TUNE_DISABLE_AUTO_CALLBACK_LOGGERS", "1")
    fit(lucky, tmp_path, {"lr": 0.1, "fold": 0}, progress_reporter=MetricReporter())
    out = capsys.readouterr().out
    assert f"Results: {tmp_path}" in out
    assert "TensorBoard" not in out


class Bucket(fsspec.AbstractFileSystem):
    protocol = ("s3", "s3a")


@pytest.mark.parametrize(
    ("filesystem", "uri", "has_command"),
    [
        (fsspec.filesystem("file"), "/my runs", True),
        (Bucket(), "s3://my runs", True),
        (fsspec.filesystem("memory"), "memory://my runs", False),
    ],
)
def test_storage_through_fsspec_keeps_its_scheme(filesystem, uri, has_command):
    run = SimpleNamespace(
        filesystem=fs.PyFileSystem(fs.FSSpecHandler(filesystem)),
        experiment_path=uri.rpartition("://")[2],
        callbacks=[tune.logger.TBXLoggerCallback()],
    )
    command = [f"TensorBoard: tensorboard --logdir {shlex.quote(uri)}"] if has_command else []
    assert list(path_lines(run)) == [f"Results: {uri}", *command]


def test_a_path_inside_a_subtree_is_given_whole(tmp_path):
    assert uri_of(fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem()), "a") == f"{tmp_path}/a"


def test_windows_gets_double_quotes():
    assert command_line(["tensorboard", "C:/my runs"], "nt") == 'tensorboard "C:/my runs"'
