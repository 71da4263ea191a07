"""Loads the `tuner.pkl` of an experiment begun with format 1.

Format 1 pickled our objects with their internal attributes, under the modules of that time. This
makes those names importable, and turns the attributes back into constructor arguments.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# The modules that have gone, with the classes that a pickle may name in each.
_GONE = {
    "files": (),
    "files.tensorboard": (),
    "files.tensorboard.charting": ("Charting",),
    "tune.reporter_session": ("Settings",),
    "tune.tensorboard_logger": ("DedupTBLogger",),
    "tune.text_loggers": ("LosslessCSVLogger", "LosslessJsonLogger"),
}
_PACKAGE = __name__.rpartition(".")[0]


class _Attributes:
    """Receives whatever a pickle holds for an internal class."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments


class _GoneModules:
    """An import finder and loader for the modules in _GONE."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        is_gone = name.startswith(_PACKAGE + ".") and name[len(_PACKAGE) + 1 :] in _GONE
        return ModuleSpec(name, self, is_package=True) if is_gone else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for name in _GONE[module.__name__[len(_PACKAGE) + 1 :]]:
            setattr(module, name, getattr(import_module(_PACKAGE), name, _Attributes))


def keep_pickles_loadable() -> None:
    sys.meta_path.append(_GoneModules())


def migrated(public_name: str, attributes: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """An object's constructor arguments, and the attributes that a user's subclass had added."""
    added = dict(attributes)
    for name in ("_logs", "_unwritten", "_notices", "_trials", "_earlier_stagings", "_mutable"):
        if public_name.endswith("Logger"):
            added.pop(name, None)
    arguments: dict[str, Any] = {}
    if public_name == "DedupTBLogger":
        include, exclude, prefix, step = added.pop("_charting").arguments
        arguments = {"include": include, "exclude": exclude, "step": step}
        arguments["prefix"] = prefix.removesuffix("/")
    elif public_name == "MetricResolver":
        arguments = {"aliases": added.pop("_aliases")}
    elif public_name == "MetricReporter":
        added.pop("_session", None)
        arguments = _reporter_arguments(added.pop("_settings"))
    return arguments, added


def _reporter_arguments(settings: Any) -> dict[str, Any]:
    columns = vars(settings.columns)
    metrics, parameters = columns["metrics"], columns["parameters"]
    return {
        "metric_columns": None if columns["infer_metrics"] else metrics,
        "parameter_columns": None if columns["infer_parameters"] else parameters,
        "added_metric_columns": metrics if columns["infer_metrics"] else {},
        "added_parameter_columns": parameters if columns["infer_parameters"] else {},
        "infer_limit": columns["infer_limit"],
        "hide": vars(columns["hide"])["globs"],
        "metric": settings.metric,
        "mode": settings.mode,
        "total_samples": settings.total,
        "max_progress_rows": settings.max_rows,
        "max_error_rows": settings.max_errors,
        "max_column_length": settings.max_cell,
        "max_report_frequency": settings.interval_s,
        "print_intermediate_tables": settings.tables_while_running,
        "sort_by_metric": settings.sort,
        "live": settings.live,
    }
