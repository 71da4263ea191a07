"""The reporter in a real Jupyter kernel, and in IPython's own shell."""

import sys

import pytest

from tests.tuning import run_driver

from .trials import last_table

pytestmark = pytest.mark.slow

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

CELL = """
from tests.reporter.trials import advance, make_trial
from tune_metric_reporter import MetricReporter

reporter, trial = MetricReporter(), make_trial("a", tag="<b>x</b>")
for reward in (1, 2, 3):
    advance(trial, {"episode_reward_mean": reward})
    reporter.report([trial], False)
trial.status = "TERMINATED"
reporter.report([trial], True)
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
from tests.table.tables import NEW, rank
from tune_metric_reporter.display import choose_display
from tune_metric_reporter.table import TableView
choose_display().show(TableView(rank(NEW)))
''').raise_error()
"""


def test_another_ipython_shell_gets_text():
    done = run_driver(SHELL)
    assert last_table(done.stdout)[0]["reward"] == "41.5"
    assert "<pre" not in done.stdout
