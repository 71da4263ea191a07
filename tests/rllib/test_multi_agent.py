import pytest

from tests.rllib.envs import Race, Turns
from tests.rllib.runs import (
    GAME_TRACKS,
    RAY,
    Audit,
    needs_support,
    on_both_stacks,
    on_both_stacks_and_each_ray,
    team_of,
    tiny_config,
    train,
    training,
)

pytestmark = [needs_support, pytest.mark.usefixtures("ray_cluster")]

TEAMS = ("red", "blue")


def game_config(stack, env, folder, **env_config):
    config = tiny_config(stack, env, folder, GAME_TRACKS, **env_config)
    return config.multi_agent(policies=set(TEAMS), policy_mapping_fn=team_of)


@on_both_stacks_and_each_ray
def test_an_agent_that_finishes_early_is_not_counted_again(stack, tmp_path):
    sub_envs = 1 if stack == "new" and RAY < (2, 43) else 2
    config = game_config(stack, Race, tmp_path).env_runners(num_envs_per_env_runner=sub_envs)
    Audit(tmp_path, GAME_TRACKS, TEAMS).check_all(training(train(config, 4)))


@on_both_stacks_and_each_ray
def test_each_turn_is_paired_with_its_outcome(stack, tmp_path):
    config = game_config(stack, Turns, tmp_path, lengths=(2, 9))
    Audit(tmp_path, GAME_TRACKS, TEAMS).check_all(training(train(config, 5)))


@on_both_stacks_and_each_ray
def test_an_agent_that_sees_nothing_after_its_first_move_keeps_its_first_observation(
    stack, tmp_path
):
    config = game_config(stack, Turns, tmp_path, lengths=(2, 2))
    Audit(tmp_path, GAME_TRACKS, TEAMS).check_all(training(train(config, 1)))


@on_both_stacks
def test_long_games_are_whole_and_leave_gaps_for_each_policy(stack, tmp_path):
    results = train(game_config(stack, Turns, tmp_path, lengths=(35, 35)), 4)
    assert Audit(tmp_path, GAME_TRACKS, TEAMS).check_all(training(results)) == [0, 1, 1, 0]
