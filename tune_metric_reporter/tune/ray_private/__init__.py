"""Every touch of a private name of Ray Tune. `names.py` lists them, and checks them at start-up.

The wrappers sit on Ray's classes and modules, because Tune pickles its controller. They act only
in runs that hold one of our objects.
"""

from .console import claim_console, silence_result_dumps
from .controller import Controller, watch_calling_run
from .names import Part, is_available
from .trials import kept_checkpoints, stored_result

__all__ = [
    "Controller",
    "Part",
    "claim_console",
    "is_available",
    "kept_checkpoints",
    "silence_result_dumps",
    "stored_result",
    "watch_calling_run",
]
