import pytest

pytest.importorskip("tensorboard")

from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from tests.events import event_files, histograms, series, session
from tests.streams import load_stream
from tune_metric_reporter.writers.tensorboard import EventLog

from .runs import error_of, rllib, run, write_csv, write_state, write_trial


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("write", [write_trial, write_csv])
def test_each_scalar_is_written_once_at_its_original_time(write, source, out):
    results = load_stream("2.9.3-ppo-eval")
    (write(source / "a [1]", results) / "events.out.tfevents.1").write_bytes(bytes(10**6))
    before = contents(source)
    summary = run("tensorboard", source, "--out", out).stdout

    curves = series(out / "a [1]")
    expected = [(r["timesteps_total"], pytest.approx(r["episode_reward_mean"])) for r in results]
    assert curves["episode_reward_mean"] == expected
    assert "sampler_results/episode_reward_mean" not in curves
    assert "hist_stats/episode_reward" in histograms(out / "a [1]")
    (path,) = event_files(out / "a [1]")
    times = {event.wall_time for event in LegacyEventFileLoader(str(path)).Load()}
    assert times == {result["timestamp"] for result in results}
    assert "10 results of 1 trial" in summary
    assert f"in place of 1.0 MB: {(10**6 - path.stat().st_size) / 1000:.1f} kB saved" in summary
    assert contents(source) == before


def test_a_resolved_name_gets_no_second_curve(source, out):
    source.mkdir()
    (source / "progress.csv").write_text("e/r,goal,metric_aliases/goal\n1,1,e/r\n")
    run("tensorboard", source, "--out", out)
    assert list(series(out / "source")) == ["e/r"]


def test_parameters_their_changes_and_known_statuses_are_written(source, out):
    results = [
        rllib(i, 1.0, config={"lr": lr, "fn": f"<function f at 0x{i}>"})
        for i, lr in [(1, 0.5), (2, 0.25)]
    ]
    for name in "ab":
        write_trial(source / name, results)
    write_state(source, {"a": ("ERROR", {"lr": 0.5}), "b": ("RUNNING", {"lr": 0.5})})
    run("tensorboard", source, "--out", out)
    assert session(out / "a") == ({"lr": 0.5, "fn": "<function f>"}, "failure")
    assert session(out / "b")[1] is None
    assert [points for tag, points in series(out / "a").items() if tag.endswith("lr")] == [
        [(100, 0.5), (200, 0.25)]
    ]
    assert not series(out / "a", "text")


def test_options_choose_the_keys_tags_and_axis(source, out):
    write_trial(source, [rllib(3, 1.0, a=1, b=2)])
    assert "matches nothing" in error_of("tensorboard", source, "--out", out, "--step", "epoch")
    run("tensorboard", source, "--out", out, "--include", "a", "--prefix", "", "--step", "iter")
    assert series(out / "source", prefix="") == {"a": [(3, 1)]}


def test_neither_an_earlier_output_nor_the_source_is_written_to(source, out):
    write_trial(source, [rllib(1, 1.0)])
    run("tensorboard", source, "--out", out)
    before = contents(out.parent)
    assert "exists already" in error_of("tensorboard", source, "--out", out)
    assert "inside the experiment" in error_of("tensorboard", source, "--out", source / "clean")
    assert "local folder" in error_of("tensorboard", source, "--out", "s3://bucket/clean")
    assert contents(out.parent) == before


def test_a_failure_leaves_no_half_output(source, out, monkeypatch):
    def fill_disk(log):
        raise OSError(28, "No space left on device")

    write_trial(source, [rllib(1, 1.0)])
    monkeypatch.setattr(EventLog, "close", fill_disk)
    assert "No space left" in error_of("tensorboard", source, "--out", out)
    assert not out.exists()


def test_several_paths_get_a_folder_each_and_noise_can_be_left_out(tmp_path, out):
    paths = [write_trial(tmp_path / name / "t", [{"a": 1, "timers": {"b": 2}}]) for name in "xy"]
    run("tensorboard", *paths, "--out", out, "--no-noise")
    assert [list(series(out / name / "t")) for name in "xy"] == [["a"], ["a"]]


def test_a_repeated_evaluation_in_a_csv_file_gets_no_point(source, out):
    evaluation = {"evaluation": {"episode_reward_mean": 5.0}}
    write_csv(source, [rllib(i, 1.0, old=True, **evaluation) for i in (2, 3, 4)])
    (source / "params.json").write_text('{"evaluation_interval": 2, "lr": 1}')
    run("tensorboard", source, "--out", out)
    assert series(out / "source")["evaluation/episode_reward_mean"] == [(200, 5), (400, 5)]
    assert session(out / "source")[0] == {"evaluation_interval": 2, "lr": 1}
