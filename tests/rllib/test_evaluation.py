import pytest

from tests.rllib.envs import Drive
from tests.rllib.runs import (
    Audit,
    built,
    needs_new_stack,
    needs_support,
    on_both_stacks_and_each_ray,
    tiny_config,
    train,
    training,
)

pytestmark = [needs_support, pytest.mark.usefixtures("ray_cluster")]


def evaluating_config(stack, folder, **options):
    return tiny_config(stack, Drive, folder / "train").evaluation(
        evaluation_config={"env_config": {"folder": str(folder / "eval")}},
        **{"evaluation_interval": 2, "evaluation_duration": 3, **options},
    )


def evaluation_counts(audit, results):
    sections = [result.get("evaluation", {}).get("env_runners") for result in results]
    return [audit.check(section) if section else 0 for section in sections]


@on_both_stacks_and_each_ray
def test_remote_runners_are_pooled_by_episode_and_evaluation_is_kept_apart(stack, tmp_path):
    config = evaluating_config(
        stack,
        tmp_path,
        evaluation_num_env_runners=1,
        evaluation_parallel_to_training=True,
        # Ray 2.23 counts up to four requests left from the last evaluation, yet drops them.
        evaluation_duration=8,
    )
    # Long enough that at times one runner has finished no episode, or only one.
    config.environment(env_config={"lengths": (2, 15)})
    results = train(config.env_runners(num_env_runners=2, num_envs_per_env_runner=2), 5)
    Audit(tmp_path / "train").check_all(training(results))
    # RLlib's own count, since the old stack's remote runners do not always deliver the duration.
    first, second = (results[i]["evaluation"]["env_runners"]["num_episodes"] for i in (1, 3))
    assert first > 0 and second > 0
    assert evaluation_counts(Audit(tmp_path / "eval"), results) == [0, first, 0, second, 0]


@on_both_stacks_and_each_ray
def test_an_evaluation_of_one_episode_or_none_is_counted_and_never_repeated(stack, tmp_path):
    config = evaluating_config(
        stack, tmp_path, evaluation_duration=6, evaluation_duration_unit="timesteps"
    )
    results = train(config.environment(env_config={"lengths": (8, 8)}), 8)
    Audit(tmp_path / "train").check_all(training(results))
    audit = Audit(tmp_path / "eval")
    counts = evaluation_counts(audit, results)
    assert counts[::2] == [0] * 4
    assert set(counts[1::2]) == {0, 1}
    assert not audit.unreported


@on_both_stacks_and_each_ray
def test_a_direct_evaluation_reports_its_episodes_and_later_results_do_not(stack, tmp_path):
    audit = Audit(tmp_path / "eval")
    with built(evaluating_config(stack, tmp_path)) as algorithm:
        algorithm.train(), algorithm.train()
        audit.reported.update(audit.unreported)
        assert [audit.check(algorithm.evaluate()["env_runners"]) for _ in range(2)] == [3, 3]
        assert evaluation_counts(audit, [algorithm.train(), algorithm.train()]) == [0, 3]


@on_both_stacks_and_each_ray
def test_an_evaluation_is_not_repeated_after_a_restore(stack, tmp_path, caplog):
    config = evaluating_config(stack, tmp_path).environment(env_config={"lengths": (30, 30)})
    with built(config) as algorithm:
        results = [algorithm.train(), algorithm.train()]
        algorithm.save(str(tmp_path / "checkpoint"))
    with built(config) as algorithm:
        algorithm.restore(str(tmp_path / "checkpoint"))
        results += [algorithm.train(), algorithm.train()]
    assert evaluation_counts(Audit(tmp_path / "eval"), results) == [0, 3, 0, 3]
    assert "Track" not in caplog.text


@pytest.mark.integration
@needs_new_stack
def test_every_round_of_a_custom_evaluation_function_is_counted(tmp_path):
    def evaluate_in_rounds(algorithm, runners):
        logger = algorithm.metrics
        merge = getattr(logger, "aggregate", None) or logger.merge_and_log_n_dicts
        for _ in range(3):
            runners.local_env_runner.sample(num_episodes=2)
            metrics = runners.local_env_runner.get_metrics()
            merge([metrics], key=("evaluation", "env_runners"))
        return {"rounds": 3}, 1, 1

    config = evaluating_config("new", tmp_path, custom_evaluation_function=evaluate_in_rounds)
    assert evaluation_counts(Audit(tmp_path / "eval"), train(config, 3)) == [0, 6, 0]
