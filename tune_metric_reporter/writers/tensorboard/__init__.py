"""TensorBoard event files: one `Charting` for a run, and one `EventLog` for each of its trials."""

from .charting import Charting
from .event_log import EventLog

__all__ = ["Charting", "EventLog"]
