"""The reporter in a real Jupyter kernel, and in IPython's own shell."""

import sys

import pytest

from tests.tuning import run_driver

from .trials import last_table

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

CELL = """
from tune_metric_reporter.local_ray import local_ray
with local_ray():
    from ray import tune
    from tune_metric_reporter import MetricReporter

    def train(config):
        for reward in (1, 2, 3):
            tune.report({"episode_reward_mean": reward})

    reporter = MetricReporter(max_report_frequency=0)
    tune.run(train, config={"tag": tune.grid_search(["<b>x</b>"])}, progress_reporter=reporter)
"""


def test_a_notebook_gets_one_output_updated_in_place():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    client = nbclient.NotebookClient(notebook, timeout=300)
    client.km = client.create_kernel_manager()
    client.km.kernel_spec.argv[0] = sys.executable
    client.execute(cleanup_kc=True)
    (table,) = [out.data for out in notebook.cells[0].outputs if out.output_type == "display_data"]
    (row,) = last_table(table["text/plain"])
    assert (row["status"], row["reward"], row["tag"]) == ("TERMINATED", "3", "<b>x</b>")
    assert "&lt;b&gt;x&lt;/b&gt;" in table["text/html"]
    assert "<b>" not in table["text/html"]


SHELL = """
from IPython.terminal.interactiveshell import TerminalInteractiveShell
TerminalInteractiveShell.instance().run_cell('''
from tests.reporter.trials import NEW, make_trial
from tune_metric_reporter import MetricReporter
MetricReporter().report([make_trial("a", NEW)], True)
''').raise_error()
"""


def test_another_ipython_shell_gets_text():
    done = run_driver(SHELL)
    assert last_table(done.stdout)[0]["reward"] == "41.5"
    assert "<pre" not in done.stdout
