"""Gets our reporter called, and Ray's own output out of its way."""

import sys
from functools import cache, wraps
from importlib import import_module
from typing import Any

from .names import Part, is_available

_reporter_classes: set[type] = set()


def claim_console(reporter_class: type) -> None:
    """Makes Tune use a reporter of this class, which it would discard outside notebooks."""
    _reporter_classes.add(reporter_class)
    if is_available(Part.CONSOLE):
        _wrap_output_choice()


@cache
def _wrap_output_choice() -> None:
    module: Any = import_module("ray.tune.tune")
    choose = module.get_air_verbosity

    @wraps(choose)
    def get_air_verbosity(*args: Any, **kwargs: Any) -> Any:
        reporter = sys._getframe(1).f_locals.get("progress_reporter")
        return None if isinstance(reporter, tuple(_reporter_classes)) else choose(*args, **kwargs)

    module.get_air_verbosity = get_air_verbosity


def silence_result_dumps() -> None:
    """Stops Ray printing each result. Each run sets the verbosity anew, so none inherits this."""
    if is_available(Part.QUIET):
        log: Any = import_module("ray.tune.utils.log")
        if log.has_verbosity(log.Verbosity.V2_TRIAL_NORM):
            log.set_verbosity(log.Verbosity.V1_EXPERIMENT)
