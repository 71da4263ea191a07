"""TensorBoard event files: one `Charting` for a run, and one `EventLog` for each of its trials."""

from .charting import Charting
from .event_log import EventLog
from .resume import Earlier
from .wandb_sync import announce_to_wandb
from .wire import StoredValue

__all__ = ["Charting", "Earlier", "EventLog", "StoredValue", "announce_to_wandb"]
