import pickle
from fnmatch import fnmatch
from pathlib import Path

import pytest
from ray import tune
from ray.air import Result

from tests.events import series
from tests.faults.counted import Counted
from tests.streams import load_stream
from tests.tuning import CheckpointConfig, FailureConfig, fit
from tune_metric_reporter import LosslessCSVLogger, LosslessJsonLogger, default_callbacks
from tune_metric_reporter.metrics.flatten import flatten
from tune_metric_reporter.metrics.stream import TrialStream

from .logs import csv_rows, csv_table, json_rows, log

RESULT = {"a": 1, "timers": {"x": 2, "y": {"z": 3}}, "g": {"b": 4, "frames": [5]}, "empty": {}}


def excluding(exclude):
    return [LosslessJsonLogger(exclude=exclude), LosslessCSVLogger(exclude=exclude)]


@pytest.mark.parametrize(
    ("exclude", "expected"),
    [
        ((), RESULT),
        ("timers", {"a": 1, "g": {"b": 4, "frames": [5]}, "empty": {}}),
        (["*/frames", "timers/y/*", "empty"], {"a": 1, "timers": {"x": 2}, "g": {"b": 4}}),
    ],
)
def test_patterns_match_keys_and_groups(exclude, expected, tmp_path):
    log(tmp_path, RESULT, loggers=pickle.loads(pickle.dumps(excluding(exclude))))
    assert json_rows(tmp_path) == [expected]
    assert csv_table(tmp_path)[0] == list(flatten(expected))


def test_the_other_keys_of_a_recorded_run_are_untouched(tmp_path):
    results, pattern = load_stream("2.61.0-ppo"), "*_m??"
    log(tmp_path / "all", *results)
    log(tmp_path / "some", *results, loggers=excluding(pattern))
    for read in (lambda folder: map(flatten, json_rows(folder)), csv_rows):
        for whole, some in zip(read(tmp_path / "all"), read(tmp_path / "some"), strict=True):
            kept = {k: v for k, v in whole.items() if not fnmatch(k, pattern) and "_max/" not in k}
            assert repr(some) == repr(kept) != repr(whole)


@pytest.mark.parametrize("make", [LosslessJsonLogger, LosslessCSVLogger, default_callbacks])
def test_a_wrong_pattern_is_named(make):
    with pytest.raises(TypeError, match="exclude= takes"):
        make(exclude=[1])


@pytest.mark.integration
def test_readers_still_find_iterations_and_rewinds_when_all_is_excluded(tmp_path, inline, caplog):
    (result,) = fit(
        Counted,
        tmp_path,
        {"fail_once": str(tmp_path / "failed")},
        callbacks=default_callbacks(exclude=iter(["*", "config"])),
        stop={"training_iteration": 6},
        checkpoint_config=CheckpointConfig(checkpoint_frequency=3),
        failure_config=FailureConfig(max_failures=1),
    )
    folder, iterations = Path(result.path), [1, 2, 3, 4, 5, 4, 5, 6]
    (frame,) = tune.ExperimentAnalysis(str(folder.parent)).trial_dataframes.values()
    assert frame["training_iteration"].tolist() == iterations
    assert [int(row["training_iteration"]) for row in csv_rows(folder)] == iterations
    assert "serial" not in {*frame, *csv_table(folder)[0], *series(folder)}
    stream = TrialStream()
    assert [stream.push(row).rewound for row in json_rows(folder)].index(True) == 5
    assert json_rows(folder)[-1]["config"] == result.config
    assert 'keeps "config" despite exclude=' in caplog.text


def test_a_checkpoint_keeps_its_link_to_its_result(tmp_path):
    (tmp_path / "checkpoint_000000").mkdir()
    result = {"training_iteration": 1, "checkpoint_dir_name": "checkpoint_000000", "config": {1: 2}}
    log(tmp_path, result, loggers=excluding("*"))
    stored = Result.from_path(str(tmp_path))
    assert (stored.config, stored.best_checkpoints[0][1]["training_iteration"]) == ({"1": 2}, 1)
