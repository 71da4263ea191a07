"""Trainables whose checkpoints hold their true history."""

import json
import tempfile
import time
from pathlib import Path

from ray import tune

from tests.tuning import Checkpoint, get_checkpoint, report


def history_in(checkpoint):
    """A [trial id, lr] pair per iteration that the weights were trained for."""
    return json.loads(Path(checkpoint, "history.json").read_text())


def _result(config, history):
    # No two results may take the very same time, as no two real ones do.
    time.sleep(0.001)
    scores = config.get("scores")
    score = scores[len(history) - 1] if scores else sum(lr for _, lr in history)
    return {**({} if score is None else {"score": score}), "history": json.dumps(history)}


class Learner(tune.Trainable):
    def setup(self, config):
        self.history = []

    def step(self):
        fuse = Path(self.config.get("fuse", "absent"))
        if len(self.history) + 1 == self.config.get("fails_at") and not fuse.exists():
            fuse.touch()
            raise RuntimeError("The fuse has blown.")
        self.history = [*self.history, [self.trial_id, self.config.get("lr", 0)]]
        return _result(self.config, self.history)

    def save_checkpoint(self, folder):
        Path(folder, "history.json").write_text(json.dumps(self.history))

    def load_checkpoint(self, folder):
        self.history = history_in(folder)


def learn(config):
    from ray import train

    trial_id = getattr(tune, "get_context", train.get_context)().get_trial_id()
    history = history_in(get_checkpoint().path) if get_checkpoint() else []
    while True:
        history = [*history, [trial_id, config.get("lr", 0)]]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "history.json").write_text(json.dumps(history))
            is_due = len(history) % config.get("every", 1) == 0
            report(_result(config, history), checkpoint=Checkpoint(folder) if is_due else None)
