"""Runs of which nothing but event files is left."""

import pytest

pytest.importorskip("tensorboard")

from ray.tune.logger import TBXLoggerCallback
from tensorboardX import SummaryWriter

from benchmarks.common import StandInTrial
from tests.events import event_files, histograms, series, session
from tests.streams import load_stream
from tune_metric_reporter import load_experiment

from .runs import column, error_of, records, rllib, run, write_state, write_trial

# Importing tensorboardX, which these need, takes seconds.
pytestmark = pytest.mark.slow


def log_as_ray_does(folder, results, searched=None):
    trial, logger = StandInTrial(folder), TBXLoggerCallback()
    trial.evaluated_params = searched or {}
    for result in results:
        logger.log_trial_result(0, trial, result)
    logger.log_trial_end(trial)
    return folder


def frame(folder, *names):
    return load_experiment(folder).dataframe(*names).iloc[:, 1:].values.tolist()


@pytest.mark.parametrize("stream", ["2.9.3-ppo-eval", "2.61.0-ppo"])
def test_rays_events_give_the_table_and_curves_that_its_results_give(stream, tmp_path):
    results = load_stream(stream)[:4]
    for result in results:
        result["config"] = {}
    sources = [log_as_ray_does(tmp_path / "e/t", results), write_trial(tmp_path / "j/t", results)]
    shown, expected = (records(source)[0] for source in sources)
    for header in ("iter", "ts", "reward", "peak"):
        assert shown[header] == pytest.approx(expected[header])

    for source in sources:
        run("tensorboard", source, "--out", source.parent / "out")
    rebuilt, wanted = (source.parent / "out/t" for source in sources)
    curves = series(wanted)
    assert len(curves) > 20 and series(rebuilt) == curves
    originals = histograms(sources[0])
    assert histograms(rebuilt) == {tag: originals[tag] for tag in histograms(wanted)}


def test_steps_beyond_32_bits_stay_exact_and_their_mirrors_go(tmp_path):
    step = 2**31 + 1
    result = {"timesteps_total": step, "num_env_steps_sampled": step, "training_iteration": 1}
    log_as_ray_does(tmp_path / "t", [result])
    assert frame(tmp_path, "ts") == [[1, step]]
    run("tensorboard", tmp_path / "t", "--out", tmp_path / "out")
    assert list(series(tmp_path / "out/t")) == ["timesteps_total"]


def test_a_retry_goes_back_to_its_iteration(tmp_path):
    rows = [(1, 1, 1.0), (2, 2, 9.0), (2, 1, 2.0), (3, 2, 3.0)]
    log_as_ray_does(
        tmp_path, [rllib(i, r, old=True, iterations_since_restore=n) for i, n, r in rows]
    )
    assert frame(tmp_path, "reward") == [[1, 1], [2, 9], [2, 2], [3, 3]]
    assert column("peak", tmp_path) == [3]


def test_parameters_come_from_hparams_and_find_the_trials_state(tmp_path):
    runs = tmp_path / "runs"
    for lr in (0.5, 2):
        log_as_ray_does(runs / f"lr {lr}", [rllib(1, float(lr))], {"lr": lr})
    assert column("lr", runs) == [2, 0.5]
    write_state(runs, {f"t{lr}": ("ERROR", {}, {"config": {"lr": lr}}) for lr in (0.5, 2)})
    assert column("status", runs) == ["ERROR", "ERROR"]
    run("tensorboard", runs, "--out", tmp_path / "out")
    assert session(tmp_path / "out/lr 2") == ({"lr": 2}, "failure")


def test_our_own_events_read_back(tmp_path):
    rows = [
        (1, 1.0, 0.1),
        (2, 9.0, 0.1),
        (3, 9.0, 0.1),
        (2, 2.0, 0.5),
        (3, None, 0.5),
        (4, 3.0, 0.5),
    ]
    write_trial(tmp_path / "t", [rllib(i, r, config={"lr": lr}) for i, r, lr in rows])
    run("tensorboard", tmp_path / "t", "--out", tmp_path / "out")
    assert records(tmp_path / "out")[0]["peak"] == 3
    assert [lr for _, lr in frame(tmp_path / "out", "lr")] == pytest.approx([r[2] for r in rows])
    run("tensorboard", tmp_path / "out", "--out", tmp_path / "again")
    assert series(tmp_path / "again/t") == series(tmp_path / "out/t")


def test_another_programs_events_are_read_only_where_there_is_no_trial(tmp_path, caplog):
    with SummaryWriter(str(tmp_path / "t/lightning_logs")) as writer:
        for tag, value, step in [("loss", 4, 10), ("loss", 3, 20), ("val", 2, 10)]:
            writer.add_scalar(tag, value, step)
    assert frame(tmp_path, "loss") == [[10, 4], [20, 3]]
    write_trial(tmp_path / "t", [rllib(1, 1.0)])
    assert column("Trial name", tmp_path) == ["t"]
    log_as_ray_does(tmp_path / "t/inner", [rllib(1, 0.0)])
    assert column("Trial name", tmp_path) == ["t", "t/inner"]
    assert not caplog.messages
    (tmp_path / "t/lightning_logs").rename(tmp_path / "beside")
    assert column("Trial name", tmp_path) == ["t", "t/inner"]
    assert "beside" in caplog.text


def test_a_cut_file_is_read_quietly_and_a_damaged_one_with_a_warning(tmp_path, caplog):
    (path,) = event_files(log_as_ray_does(tmp_path, [rllib(i, 1.0) for i in range(1, 9)]))
    whole = path.read_bytes()
    path.write_bytes(whole[:-3])
    assert (len(frame(tmp_path, "iter")), caplog.messages) == (8, [])
    path.write_bytes(whole[: len(whole) // 2] + bytes(50) + whole[len(whole) // 2 :])
    assert 0 < len(frame(tmp_path, "iter")) < 8
    assert "it is damaged" in caplog.text
    path.write_bytes(b"version https://git-lfs.github.com/spec/v1\n" * 2)
    assert "No result could be read" in error_of("show", tmp_path)
