import pytest

from tests.rllib.envs import Drive
from tests.rllib.runs import needs_support, on_both_stacks, tiny_config, train, training
from tune_metric_reporter.rllib import Track

pytestmark = [needs_support, pytest.mark.usefixtures("ray_cluster")]


@on_both_stacks
def test_each_faulty_track_gets_one_warning_and_no_figures(stack, tmp_path, caplog):
    faulty = {
        "typo": (Track("cots"), 'info key "cots" has not appeared'),
        "branch": (Track("car"), "which is not a number"),
        "raises": (Track(lambda step: step.info["gap"]), "raised KeyError('gap')"),
        "silent": (Track(lambda step: None), "has returned only None"),
    }
    tracks = {"sparse": Track("gap"), **{name: track for name, (track, _) in faulty.items()}}
    config = tiny_config(stack, Drive, tmp_path, tracks)
    sections = training(train(config.evaluation(evaluation_interval=1, evaluation_duration=1), 3))

    warnings = [message for message in caplog.messages if message.startswith("Track ")]
    assert len(warnings) == len(faulty)
    for warning, (name, (_, cause)) in zip(warnings, faulty.items(), strict=True):
        assert warning.startswith(f'Track "{name}"')
        assert cause in warning
        assert warning.endswith('Info keys seen: "car/skid", "cost", "gap", "id"')
        assert all(section["custom_metrics"][f"{name}_count"] == 0 for section in sections)
    assert all(s["custom_metrics"]["sparse_count"] == s["num_episodes"] for s in sections)
