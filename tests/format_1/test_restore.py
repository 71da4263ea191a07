"""What format 1 stored still loads, and what is stored now names nothing internal."""

import io
import json
import os
import pickle
import pickletools
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.events import series
from tests.format_1 import objects
from tests.tuning import run_driver

ROOT = Path(__file__).parents[2]
FORMAT_1 = "fa8930b"


def options(item):
    arguments = dict(item._arguments)
    for name in ("include", "exclude", "hide", "metric_columns"):
        value = arguments.get(name)
        arguments[name] = [value] if isinstance(value, str) else list(value or ())
    return type(item), arguments


def test_every_option_survives_the_migration():
    loaded = pickle.loads(objects.PICKLE.read_bytes())
    assert list(map(options, loaded)) == list(map(options, objects.build()))
    assert loaded[-1].note == "kept"


def test_a_pickle_names_only_public_classes():
    pickled = pickle.dumps(objects.build())
    texts = {text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)}
    ours = {text for text in texts if text.startswith("tune_metric_reporter")}
    assert ours == {"tune_metric_reporter", "tune_metric_reporter.arguments"}
    loaded = pickle.loads(pickled)
    assert list(map(options, loaded)) == list(map(options, objects.build()))
    assert loaded[-1].note == "kept"


DRIVER = """
import json, os, signal, sys
from pathlib import Path
from tune_metric_reporter.local_ray import confine_ray, local_ray
confine_ray()
os.environ["TUNE_GLOBAL_CHECKPOINT_S"] = "0"
from ray import tune
from tests.inline import inline_actors
from tests.tuning import CheckpointConfig, fit

storage, phase = sys.argv[1:]

class Learner(tune.Trainable):
    def step(self):
        if sys.argv[2] == "begin" and self.iteration == 2:
            os.kill(os.getpid(), signal.SIGUSR1)
        return {"val": {"accuracy": self.iteration + 1}, "debug": 0}

    def save_checkpoint(self, checkpoint_dir):
        return {"nothing": None}

    def load_checkpoint(self, state):
        pass

with local_ray(), inline_actors():
    if phase == "begin":
        import tune_metric_reporter as t
        loggers = [t.DedupTBLogger(exclude="debug", prefix="mine"), t.LosslessJsonLogger()]
        fit(
            Learner, storage, None, {"metric": "accuracy", "mode": "max"}, stop={"accuracy": 6},
            callbacks=[*loggers, t.LosslessCSVLogger(), t.MetricResolver({"a": "val/accuracy"})],
            progress_reporter=t.MetricReporter(metric_columns={"val/accuracy": "my header"}),
            checkpoint_config=CheckpointConfig(checkpoint_frequency=1),
        )
    else:
        tune.Tuner.restore(storage + "/experiment", Learner).fit()
"""


@pytest.mark.slow
def test_an_experiment_begun_in_format_1_resumes_with_its_options_and_meanings(tmp_path):
    command = ["git", "archive", FORMAT_1, "tune_metric_reporter"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the project's git history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as source:
        source.extractall(tmp_path / "old", filter="data")
    old = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path / "old"), str(ROOT)])}

    begun = run_driver(DRIVER, tmp_path, "begin", env=old)
    assert begun.returncode == 0, begun.stderr
    (results,) = tmp_path.glob("experiment/*/result.json")
    assert b"reporter_session" in (tmp_path / "experiment/tuner.pkl").read_bytes()
    assert len(results.read_text().splitlines()) < 6

    restored = run_driver(DRIVER, tmp_path, "restore")
    assert restored.returncode == 0, restored.stderr
    rows = [json.loads(line) for line in results.read_text().splitlines()]
    # `accuracy` meant `val/accuracy` when the experiment began, so it still stops the trial.
    assert (rows[-1]["accuracy"], rows[-1]["a"]) == (6, 6)
    assert "my header" in restored.stdout
    curves = series(results.parent, prefix="mine/")
    assert curves["val/accuracy"] == [(n, n) for n in range(1, 7)]
    assert "debug" not in curves
