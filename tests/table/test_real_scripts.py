"""What stays in view, and how it reads, in the kinds of run that people make."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.streams import STREAMS, load_stream
from tune_metric_reporter import AmbiguousMetricError, MetricNotFoundError
from tune_metric_reporter.metrics.flatten import flatten
from tune_metric_reporter.metrics.names import is_same_metric
from tune_metric_reporter.table import Goal, Role, TrialTable, keys_named, varying_parameters

from .tables import NAN, NEW, column, headers, hidden, rank, render, row, trial


def self_play(win_rate, iterations=4):
    """`random` stops playing after the first iteration, and the frozen copies all score alike."""
    for iteration in range(1, iterations + 1):
        returns = {"a_random": -0.5} if iteration == 1 else {}
        returns |= {"frozen_v1": 0.0, "main": win_rate * iteration / 4}
        yield {
            "training_iteration": iteration,
            "time_total_s": 10.0 * iteration + win_rate,
            "num_env_steps_sampled_lifetime": 4000 * iteration,
            "env_runners": {"episode_return_mean": 0.0, "module_episode_returns_mean": returns},
            "league_size": 3,
            "win_rate": win_rate * iteration / 4,
        }


def test_self_play_has_no_winner_and_keeps_the_columns_that_tell_trials_apart():
    text = render(rank(self_play(0.6), self_play(0.8), configs=[{"lr": 1}, {"lr": 2}]), 80)
    assert "Best" not in text
    assert "No best: 2 trials tie at reward 0\n" in text
    assert {"a_random reward", "league_size"} <= hidden(text)
    assert not {"win_rate", "main reward", "lr"} & hidden(text)


def test_a_lone_self_play_trial_is_no_winner_either_and_its_retired_policy_goes_first():
    text = render(rank(self_play(0.6)), 80)
    assert "No best: the reward is always 0\n" in text
    assert "a_random reward" in hidden(text)
    assert "win_rate" not in hidden(text)


def test_in_a_growing_league_the_current_opponent_outlasts_the_retired():
    returns = ({"main": n, f"v{n}": -n} for n in range(1, 120))
    results = [{"env_runners": {"module_episode_returns_mean": each}} for each in returns]
    assert {"main", "v119"} <= set(render(rank(results), 60).partition("─")[0].split())


@pytest.mark.parametrize(
    "trained",
    [
        {"learners": {"default_policy": {"total_loss": 0.25}}},
        {
            "env_runners": {"episode_return_mean": NAN},
            "info": {"learner": {"default_policy": {"learner_stats": {"total_loss": 0.25}}}},
        },
    ],
)
def test_offline_rl_is_ranked_by_its_evaluation_reward_and_shows_its_loss(trained):
    def evaluated(*values):
        return [
            {**trained, "evaluation": {"env_runners": {"episode_return_mean": v}}} for v in values
        ]

    standings = rank(evaluated(10, 20), evaluated(50, 40))
    assert column(standings, "total_loss") == [0.25, 0.25]
    assert standings.best.history.series().trend() == [50, 40]
    assert "Best: t1 · eval reward 40 (peak 50)" in render(standings)


def test_the_training_reward_takes_over_once_an_episode_ends():
    early = {"evaluation": {"env_runners": {"episode_return_mean": 99}}}
    assert rank([early], [early, NEW]).best.name == "t1"


def test_headers_keep_training_and_validation_apart():
    result = {"train": {"accuracy": 1}, "val/loss": 2, "test_0": {"head": {"f1": 3}}, "a/b": 4}
    assert set(headers(rank(result))[2:]) == {"train/accuracy", "val/loss", "test_0/head/f1", "b"}


NINE = ["activation", "batch_size", "dropout", "hidden_size", "label_smoothing", "layers", "lr"]
NINE += ["momentum", "weight_decay"]


def supervised(n):
    return [
        {
            "training_iteration": epoch,
            "time_total_s": 100.0 * epoch + n,
            "train_loss": 1 / (n + epoch),
            "train_accuracy": n / (9 + epoch),
            "val_loss": 2 / (n + epoch),
            "val_accuracy": n / (11 + epoch),
            "val_f1": n / (13 + epoch),
        }
        for epoch in (1, 2)
    ]


def test_with_nine_parameters_validation_and_the_learning_rate_outlast_time():
    table = TrialTable(Goal("val_loss", "min"))
    trials = []
    for n in range(1, 4):
        drawn = dict.fromkeys(NINE, 0.001234 * n)
        trials.append(
            trial(
                table, supervised(n), f"train_cifar_ab123_0000{n}", config=drawn, parameters=drawn
            )
        )
    header = render(table.rank(trials), 120).partition("─")[0]
    assert "time" not in header
    assert {"lr", "val_loss", "val_accuracy", "val_f1"} <= set(header.split())


def test_between_two_experiments_the_swept_parameter_outlasts_their_plumbing():
    configs = [
        {"callbacks": f"<class 'a.{kind}'>", "env": kind, "algo": kind, "framework": kind, "lr": lr}
        for kind in ("FirstCallbacks", "SecondCallbacks")
        for lr in (0.1, 0.01)
    ]
    standings = rank(*map(supervised, range(4)), configs=configs, metric="val_loss", mode="min")
    gone = hidden(render(standings, 100))
    assert "callbacks" in gone
    assert not {"lr", "val_accuracy", "val_f1"} & gone


def test_a_parameter_that_only_pbt_changes_or_only_some_runs_set_varies():
    table = TrialTable()
    configs = [{"n": 1, "model": {"a": 1}, "lr": 1}, {"n": 1, "model": {"a": 2}, "lr": 2, "x": 0}]
    trials = [trial(table, [], config=c, parameters={"model": c["model"]}) for c in configs]
    assert varying_parameters(trials) == ["model", "lr", "x"]


def test_stored_copies_of_one_object_do_not_vary():
    configs = [{"f": f"<function f at 0x7f{n}>", "g": [f"<A object at 0x{n}>"]} for n in (1, 2)]
    assert headers(rank({}, {}, configs=configs))[2:] == []


class SGD:
    pass


def cells(values):
    text = render(rank(*[{}] * len(values), configs=[{"p": value} for value in values]), 999)
    return [line[24:].strip() for line in text.splitlines()[3 : 3 + len(values)]]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.9999261234, 0.9999311234, 0.5], ["0.999926", "0.999931", "0.5"]),
        ([0.1 + 0.2, 0.3, 1], ["0.3", "0.3", "1"]),
        ([SGD, "<class '__main__.Adam'>", "<function f at 0x7f>"], ["SGD", "Adam", "f"]),
        (
            [[[0, 0.001], [1000000, 0.0001]], [[0, 0.001], [1000000, 0.0005]]],
            ["…0.0001]]", "…0.0005]]"],
        ),
        ([lambda: 1, lambda: 2], ["<lambda>", "<lambda> (2)"]),
    ],
)
def test_parameters_that_differ_look_different(values, expected):
    assert [cell.replace("… ", "…") for cell in cells(values)] == expected


@settings(max_examples=40)
@given(
    st.lists(
        st.text("ab", min_size=25, max_size=30) | st.integers(0, 10**9),
        min_size=2,
        max_size=6,
        unique=True,
    )
)
def test_any_values_that_differ_look_different(values):
    assert len(set(cells(values))) == len(values)


def test_metrics_that_differ_look_different_also_in_the_best_line():
    text = render(rank({"acc": 0.999926}, {"acc": 0.999931}, metric="acc", mode="max"))
    assert (row(text, "t0")[2], row(text, "t1")[2]) == ("0.999926", "0.999931")
    assert "Best: t1 · acc 0.999931\n" in text


@pytest.mark.parametrize("stream", STREAMS)
def test_every_header_is_a_name_for_its_column(stream):
    results = load_stream(stream)
    standings = rank(results)
    paths = {path: None for result in results for path in flatten(result)}
    history = standings.trials[0].history
    for each in (c for c in standings.columns if c.role in (Role.METRIC, Role.GOAL)):
        (key,) = keys_named(each.header, paths)
        assert is_same_metric(standings.goal.keys.key_of(each.header), key)
        reading, entry = history.last(each.header), each.read(standings.trials[0])
        assert (reading and reading.value) == (entry and entry.value)


def test_a_policys_header_ranks_without_a_mode():
    standings = rank(self_play(0.6), self_play(0.8), metric="main reward")
    assert "Best: t1 · main reward 0.8" in render(standings)


def test_a_header_is_long_enough_to_miss_the_keys_that_have_no_column():
    result = {"learners": {"p": {"entropy": 1}}, "probe": {"entropy": 2}}
    assert headers(rank(result))[2:] == ["probe/entropy"]


def test_columns_take_globs_and_parameters():
    result = {"env_runners": {"agent_a": 1, "agent_b": 2}, "other": 3}
    asked = {"agent_*": None, "lr": None}
    standings = rank(result, configs=[{"opt": {"lr": 5}}], metrics=asked, infer_metrics=False)
    assert list(standings.records()[0].items())[2:] == [("lr", 5), ("agent_a", 1), ("agent_b", 2)]


def test_keys_named_takes_globs_and_parameters_and_refuses_the_rest():
    paths, parameters = ["x/agent_a", "x/agent_b", "y/agent_b"], ["opt/lr", "agent_a"]
    assert keys_named("agent_*", paths, parameters) == paths
    assert keys_named("agent_a", paths, parameters) == ["x/agent_a"]
    assert keys_named("lr", paths, parameters) == keys_named("config/*lr", paths, parameters)
    with pytest.raises(AmbiguousMetricError):
        keys_named("agent_b", paths)
    with pytest.raises(MetricNotFoundError):
        keys_named("nothing_*", paths, parameters)


def test_a_users_timer_is_shown():
    assert column(rank({"env_runners": {"goal_timer": 4}}), "goal_timer") == [4]


def test_an_episode_tracks_means_come_first_and_its_details_never_cost_the_name():
    table, name = TrialTable(), "PPO_CartPole-v1_ab123_00000"
    standings = table.rank([trial(table, load_stream("2.53.0-ppo-eval"), name)])
    assert headers(standings)[9:11] == ["steps_mean", "eval steps_mean"]
    text = render(standings, 160)
    assert row(text, name)
    assert all(re.search("_(min|max|count)", header) for header in hidden(text))


def test_old_and_new_stacks_share_their_policies_columns():
    old = {"env_runners": {"policy_reward_mean": {"p0": 1, "p1": 2}}}
    new = {"env_runners": {"module_episode_returns_mean": {"p0": 3, "p1": 4}}}
    older = {"policy_reward_mean": {"p0": 5, "p1": 6}}
    standings = rank(old, new, older)
    assert (column(standings, "p0 reward"), column(standings, "p1 reward")) == (
        [1, 3, 5],
        [2, 4, 6],
    )
