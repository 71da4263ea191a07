from tests.streams import load_stream

from .runs import error_of, rllib, run, write_state, write_trial


def listing(folder):
    return dict(line.split(maxsplit=1) for line in run("names", folder).stdout.splitlines())


def test_the_list_marks_short_names_mirrors_and_noise(tmp_path):
    listed = listing(write_trial(tmp_path, load_stream("2.9.3-ppo-eval")))
    assert listed["episode_reward_mean"].endswith('or "reward"')
    assert listed["sampler_results/episode_reward_mean"].endswith("mirror of episode_reward_mean")
    assert listed["timers/learn_time_ms"].endswith("noise")
    assert not [key for key in listed if key.startswith("config")]


def test_a_metric_that_the_last_result_lacks_is_listed_with_its_last_value(tmp_path):
    assert listing(write_trial(tmp_path, [{"a": 1, "val": 0.25}, {"a": 2}]))["val"] == "0.25"


def test_keys_are_shown_whole_and_as_text(tmp_path):
    key = "[red]" + "k" * 200
    assert {key, "\\x1b[2J"} < listing(write_trial(tmp_path, [{key: 1, "\x1b[2J": 2}])).keys()


def test_a_name_is_resolved_for_each_ray_version(tmp_path):
    write_trial(tmp_path / "new", [rllib(1, 5.0)])
    write_trial(tmp_path / "old", [rllib(1, 7.0, old=True)])
    lines = sorted(
        line.split()[:4] for line in run("names", tmp_path, "reward").stdout.splitlines()
    )
    assert lines == [
        ["reward", "->", "env_runners/episode_return_mean", "5"],
        ["reward", "->", "episode_reward_mean", "7"],
    ]


def test_a_wrong_or_ambiguous_name_gets_one_line(tmp_path):
    write_trial(tmp_path, [{"train": {"loss": 1}, "val": {"loss": 2}}])
    assert '"train/loss" and "val/loss"' in error_of("names", tmp_path, "loss")
    assert "matches nothing" in error_of("names", tmp_path, "accuracy")


def test_an_experiment_without_results_says_so(tmp_path):
    write_state(tmp_path, {"a": ("PENDING", {})})
    assert "has reported a result yet" in error_of("names", tmp_path)


def test_headers_globs_and_parameters_are_names_too(tmp_path):
    write_trial(tmp_path, [{"policy_reward_mean": {"a": 1, "b": 2}}], {"opt": {"lr": 0.5}})
    meant = {
        name: [
            line.split(" -> ")[1].split()
            for line in run("names", tmp_path, name).stdout.splitlines()
        ]
        for name in ("b reward", "* reward", "lr")
    }
    assert meant == {
        "b reward": [["policy_reward_mean/b", "2"]],
        "* reward": [["policy_reward_mean/a", "1"], ["policy_reward_mean/b", "2"]],
        "lr": [["config/opt/lr", "0.5"]],
    }


def test_the_last_argument_is_a_path_only_if_it_holds_trials(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_trial(tmp_path / "one", [{"two": 1, "loss": 3}])
    write_trial(tmp_path / "two", [{"b": 2}])
    (tmp_path / "loss").mkdir()
    assert run("names", "one", "two").stdout.split()[3:] == ["b", "2", "loss", "3", "two", "1"]
    assert run("names", "one", "two", "loss").stdout.startswith("loss -> loss")
    assert run("names", "one", "--name", "two").stdout.startswith("two -> two")


def test_a_value_from_an_abandoned_attempt_is_not_the_last(tmp_path):
    results = [rllib(1, 1.0, val=1), rllib(2, 1.0), rllib(3, 1.0, val=3), rllib(2, 1.0)]
    assert listing(write_trial(tmp_path, [*results[:2], results[3]]))["val"] == "1"
    assert listing(write_trial(tmp_path, results))["val"] != "3"
