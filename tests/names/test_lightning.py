"""A real Lightning script that validates every second epoch, under stock Ray and with us."""

import pytest
from ray import tune
from ray.tune.schedulers import ASHAScheduler

from tests.tuning import CheckpointConfig, fit
from tune_metric_reporter import DedupTBLogger


def train(config):
    import lightning
    import torch
    from ray.tune.integration.pytorch_lightning import TuneReportCheckpointCallback

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(1))

        def training_step(self, batch, index):
            self.log("train/accuracy", 0.99)
            return self.weight.sum()

        def validation_step(self, batch, index):
            self.log("accuracy", config["accuracies"][self.current_epoch // 2])

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    callbacks = [
        TuneReportCheckpointCallback(["train/accuracy"], on="train_batch_end"),
        TuneReportCheckpointCallback(["accuracy"], on="validation_end"),
    ]
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
    trainer = lightning.Trainer(
        max_epochs=6,
        check_val_every_n_epoch=2,
        num_sanity_val_steps=0,
        enable_model_summary=False,
        callbacks=callbacks,
        **quiet,
    )
    batches = torch.utils.data.DataLoader(torch.zeros(1, 1))
    trainer.fit(Model(), batches, batches)


def test_lightning_is_stopped_culled_and_kept_as_under_stock_ray(inline, tmp_path, monkeypatch):
    pytest.importorskip("lightning")
    monkeypatch.setenv("TUNE_DISABLE_STRICT_METRIC_CHECKING", "1")

    def decisions(*callbacks):
        scheduler = ASHAScheduler(grace_period=2, reduction_factor=2)
        grid = fit(
            train,
            tmp_path / str(len(callbacks)),
            {"accuracies": tune.grid_search([(0.5, 0.75, 0.625), (0.25,) * 3, (0.75, 0.875, 1)])},
            {
                "metric": "accuracy",
                "mode": "max",
                "scheduler": scheduler,
                "max_concurrent_trials": 1,
            },
            callbacks=list(callbacks),
            stop={"accuracy": 0.85},
            checkpoint_config=CheckpointConfig(1, "accuracy"),
            verbose=0,
        )
        assert not grid.errors
        return (
            [result.metrics["training_iteration"] for result in grid],
            [result.best_checkpoints[-1][1]["accuracy"] for result in grid],
            grid.get_best_result().config["accuracies"][0],
        )

    assert decisions(DedupTBLogger()) == decisions() == ([9, 3, 6], [0.75, 0.25, 0.875], 0.75)
