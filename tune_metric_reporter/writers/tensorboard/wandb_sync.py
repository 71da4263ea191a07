"""Lets `wandb.init(sync_tensorboard=True)` find our event files."""

import sys
from pathlib import Path


def announce_to_wandb(folder: Path) -> None:
    """W&B learns of a folder by patching tensorboardX's writer, so one is opened and closed."""
    if getattr(sys.modules.get("wandb"), "patched", {}).get("tensorboard"):
        from tensorboardX import writer

        writer.EventFileWriter(str(folder)).close()
