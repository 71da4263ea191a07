from pathlib import Path
from types import SimpleNamespace

import pytest

from tune_metric_reporter import DedupTBLogger


class Trial(SimpleNamespace):
    __hash__ = object.__hash__

    def __init__(self, folder, config=None, searched=None):
        config = config or {}
        searched = config if searched is None else searched
        super().__init__(local_path=str(folder), config=config, evaluated_params=searched)

    def init_local_path(self):
        Path(self.local_path).mkdir(parents=True, exist_ok=True)


def log_results(folder, results, config=None, failed=False, **options):
    """Takes a new logger through one trial's life."""
    logger, trial = DedupTBLogger(**options), Trial(folder, config)
    logger.log_trial_start(trial)
    for result in results:
        logger.log_trial_result(0, trial, result)
    logger.log_trial_end(trial, failed)
    return folder


@pytest.fixture
def log(tmp_path):
    return lambda *results, **options: log_results(tmp_path, results, **options)
