import math

import numpy as np
import pytest

from tune_metric_reporter.metrics.flatten import scan
from tune_metric_reporter.metrics.gaps import EvaluationRepeats


@pytest.mark.parametrize("counts", [(None, None), (10**400, np.float64(1))], ids=["plain", "huge"])
def test_nan_is_no_repeat_even_as_the_one_object_that_json_reads_it_to(counts):
    repeats = EvaluationRepeats()
    for iteration, count in zip((2, 3), counts, strict=True):
        evaluation = {"episode_reward_mean": 1.0, "loss": math.nan}
        result = {
            "training_iteration": iteration,
            "config": {"evaluation_interval": 2},
            "evaluation": evaluation | ({"count": count} if count else {}),
        }
        scanned = scan(result)
        paths = [scanned.shape.paths[at] for at in repeats.positions(result, scanned)]
    assert paths == ["evaluation/episode_reward_mean"]
