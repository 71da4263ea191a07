"""The objects in objects.pkl. Run with the package of format 1, this wrote that file.

It ran on Python 3.10, because format 1 pickled regular expressions that later Pythons spell anew.
"""

import pickle
from pathlib import Path

import tune_metric_reporter as package

PICKLE = Path(__file__).with_suffix(".pkl")


class OwnLogger(package.DedupTBLogger):
    def __init__(self, note):
        self.note = note
        super().__init__(prefix="own")


def build():
    reporter = package.MetricReporter(
        parameter_columns={"lr": "rate"},
        metric="val/loss",
        mode="min",
        hide="debug/*",
        max_progress_rows=7,
        max_report_frequency=2.5,
        print_intermediate_tables=False,
        sort_by_metric=False,
        live=False,
    )
    reporter.add_metric_column("time_this_iter_s", "last (s)")
    return [
        reporter,
        package.DedupTBLogger(include="a*", exclude=["b", "c"], prefix="", step="epoch"),
        package.LosslessJsonLogger(),
        package.LosslessCSVLogger(),
        package.MetricResolver({"score": "a/b"}),
        OwnLogger("kept"),
    ]


def write():
    PICKLE.write_bytes(pickle.dumps(build()))
