import pytest
from ray.rllib.algorithms.callbacks import DefaultCallbacks, make_multi_callbacks

from tests.rllib.envs import Drive
from tests.rllib.runs import (
    DRIVE_TRACKS,
    Audit,
    needs_new_stack,
    needs_support,
    on_both_stacks,
    on_both_stacks_and_each_ray,
    tiny_config,
    train,
    training,
)
from tune_metric_reporter.rllib import Track, episode_metrics

pytestmark = [needs_support, pytest.mark.usefixtures("ray_cluster")]


class Own(DefaultCallbacks):
    def on_episode_step(self, *, episode, metrics_logger=None, **kwargs):
        if hasattr(episode, "custom_metrics"):
            episode.custom_metrics["own"] = 7
        else:
            metrics_logger.log_value(("custom_metrics", "own_mean"), 7, reduce="mean")

    def on_train_result(self, *, result, **kwargs):
        result["cost_seen_by_own"] = result["env_runners"]["custom_metrics"]["cost_mean"]


def mixed(tracked, own):
    class Mixed(tracked, own):
        pass

    return Mixed


@pytest.mark.parametrize(
    ("stack", "combine"),
    [
        ("old", mixed),
        ("old", lambda *classes: make_multi_callbacks(list(classes))),
        pytest.param("new", mixed, marks=needs_new_stack),
        pytest.param("new", lambda *classes: list(classes), marks=needs_new_stack),
    ],
)
def test_the_users_own_callbacks_run_and_see_the_figures(stack, combine, tmp_path):
    config = tiny_config(stack, Drive, tmp_path)
    results = train(config.callbacks(combine(config.callbacks_class, Own)), 2)
    Audit(tmp_path).check_all(training(results))
    figures = results[-1]["env_runners"]["custom_metrics"]
    assert figures["own_mean"] == 7
    assert results[-1]["cost_seen_by_own"] == figures["cost_mean"]


@on_both_stacks_and_each_ray
def test_two_sets_of_tracks_work_side_by_side(stack, tmp_path):
    classes = [episode_metrics(**{name: track}) for name, track in DRIVE_TRACKS.items()]
    config = tiny_config(stack, Drive, tmp_path).callbacks(make_multi_callbacks(classes))
    Audit(tmp_path).check_all(training(train(config, 2)))


def test_two_sets_cannot_share_a_track_name(tmp_path):
    classes = [episode_metrics(cost=Track("cost")), episode_metrics(cost=Track("gap"))]
    config = tiny_config("old", Drive, tmp_path).callbacks(make_multi_callbacks(classes))
    with pytest.raises(ValueError, match="track named 'cost'"):
        train(config, 1)


@on_both_stacks
def test_a_subclass_that_swallows_the_end_of_episodes_is_pointed_out(stack, tmp_path, caplog):
    class Swallows(episode_metrics(cost=Track("cost"))):
        def on_episode_end(self, **kwargs):
            pass

    train(tiny_config(stack, Drive, tmp_path).callbacks(Swallows), 2)
    assert caplog.text.count("on_episode_end without calling super()") == 1


def test_a_subclass_that_swallows_the_start_of_episodes_is_stopped(tmp_path):
    class Swallows(episode_metrics(cost=Track("cost"))):
        def on_episode_start(self, **kwargs):
            pass

    with pytest.raises(RuntimeError, match=r"super\(\).on_episode_start"):
        train(tiny_config("old", Drive, tmp_path).callbacks(Swallows), 1)
