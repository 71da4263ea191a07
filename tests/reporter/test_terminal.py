"""The live view, in a pseudo-terminal."""

import signal
import subprocess

import pytest

from .terminal import terminal
from .trials import last_table

pytestmark = pytest.mark.slow

BY_HAND = """
import logging, sys, threading
from tests.reporter.trials import advance, make_trial
from tune_metric_reporter import MetricReporter

logging.basicConfig(format="%(message)s")
streams = sys.stdout, sys.stderr
reporter = MetricReporter(metric="score", mode="max", live=sys.argv[1] == "live")
trials = [make_trial(f"{n:02}", {"score": n}) for n in range(30)]
reporter.report(trials, False)
chatter = threading.Thread(target=lambda: [sys.stdout.write(f"chat {n}\\n") for n in range(50)])
chatter.start()
for turn in range(5):
    advance(trials[0], {"score": 100 + turn})
    reporter.report(trials, False)
chatter.join()
logging.warning("logged [bold]")
print("to stderr", file=sys.stderr)
print("unfinished", end="")
advance(trials[0], {"score": 999})
reporter.report(trials, False)
sys.stdin.readline()
reporter.report(trials, True)
print("restored:", streams == (sys.stdout, logging.root.handlers[0].stream))
"""


def test_it_fits_the_screen_below_other_output_and_leaves_one_complete_table():
    with terminal(BY_HAND, "live", columns=60, lines=16, stdin=subprocess.PIPE) as screen:
        screen.wait_for("Best: t_00 · score 999")
        assert "30 trials · 30 running" in screen.visible
        assert "more trials" in screen.visible
        screen.process.stdin.close()
        assert screen.finish() == 0
    others = [*(f"chat {n}" for n in range(50)), "logged [bold]", "to stderr", "unfinished"]
    lines = [line for line in screen.text.splitlines() if line]
    assert lines[:54] == [*others, "30 trials · 30 running"]
    assert screen.text.count("Trial name") == 1
    assert len(last_table(screen.text)) == 30
    assert lines[-1] == "restored: True"


def test_live_false_never_moves_the_cursor_and_a_redirected_stderr_is_left_alone(tmp_path):
    with (tmp_path / "err").open("w") as err, terminal(BY_HAND, "off", stderr=err) as screen:
        assert screen.finish() == 0
    assert screen.text.count("Trial name") == 8
    assert b"\x1b[J" not in screen.raw
    assert "to stderr" in (tmp_path / "err").read_text()


BARS = """
import sys
from tqdm import tqdm
from tune_metric_reporter.display import choose_display
from tune_metric_reporter.table import History, TableView, TrialSnapshot, TrialTable

table = TrialTable()
trial = TrialSnapshot("only", History(table.goal), "RUNNING")
with choose_display() as display:
    display.show(TableView(table.rank([trial]), final=False))
    # As Ray draws its trials' `tqdm_ray` bars in the driver.
    bars = [tqdm(desc=f"bar {n}", total=9, position=n, mininterval=0) for n in range(3)]
    for turn in range(1, 6):
        trial.history.add({"episode_reward_mean": turn})
        display.show(TableView(table.rank([trial]), final=False))
        for bar in bars:
            bar.update()
    sys.stdin.readline()
    for bar in reversed(bars):
        bar.leave = False
        bar.close()
    print("after the bars")
    display.show(TableView(table.rank([trial])))
"""


def test_progress_bars_and_the_table_are_both_visible():
    pytest.importorskip("tqdm")
    with terminal(BARS, lines=12, stdin=subprocess.PIPE) as screen:
        screen.wait_for("bar 0:  56%", "bar 1:  56%", "bar 2:  56%", "Best: only · reward 5")
        assert [line[:5] for line in screen.text.splitlines()[:4]] == [
            "bar 0",
            "bar 1",
            "bar 2",
            "1 tri",
        ]
        screen.process.stdin.close()
        assert screen.finish() == 0
    assert screen.text.count("Trial name") == 1
    assert screen.text.index("after the bars") < screen.text.index("Trial name")


RUN = """
import signal, sys, time
from pathlib import Path
from tests.inline import inline_actors
from tune_metric_reporter.local_ray import local_ray

def endless(config):
    print("worker says hello")
    while True:
        tune.report({"episode_reward_mean": 7})
        time.sleep(0.1)

with local_ray(), inline_actors():
    from ray import tune
    from tune_metric_reporter import MetricReporter

    class Stall(tune.Callback):
        def on_step_end(self, iteration, trials, **info):
            if (folder / "crash").exists():
                raise KeyError("driver")
            if (folder / "stall").exists():
                print("stalled")
                time.sleep(600)

    for folder in sorted(Path(sys.argv[1]).iterdir()):
        # Tune leaves its own handler behind when a run ends badly.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        reporter = MetricReporter(max_report_frequency=0.1)
        try:
            tune.run(endless, progress_reporter=reporter, callbacks=[Stall()], storage_path=folder)
        except BaseException as error:
            print("caught", type(error).__name__)
        print("the end")
        sys.stdin.readline()
        print("\\x1b[H\\x1b[2J", end="")
"""

ENDINGS = ["ctrl-c", "driver exception", "second ctrl-c"]


def test_however_a_run_ends_one_table_stays_and_the_cursor_is_below_it(tmp_path):
    for ending in ENDINGS:
        (tmp_path / ending).mkdir()
    with terminal(RUN, tmp_path, columns=120, lines=200, stdin=subprocess.PIPE) as screen:
        for ending in ENDINGS:
            screen.wait_for("worker says hello", "Best: ")
            if ending == "driver exception":
                (tmp_path / ending / "crash").touch()
            elif ending == "ctrl-c":
                screen.process.send_signal(signal.SIGINT)
            else:
                (tmp_path / ending / "stall").touch()
                screen.wait_for("stalled")
                screen.process.send_signal(signal.SIGINT)
                screen.wait_for("Stop signal received")
                screen.process.send_signal(signal.SIGINT)
            screen.wait_for("the end")
            text, table = screen.visible, screen.visible.index("Trial name")
            assert text.count("Trial name") == text.count(" elapsed") == 1
            assert last_table(text)[0]["reward"] == "7"
            assert text.index("worker says hello") < table < text.index("the end")
            assert ending == "driver exception" or text.index("Stop signal") < table
            assert not screen.screen.cursor.hidden
            assert text.rstrip().endswith("the end")
            screen.process.stdin.write(b"\n")
            screen.process.stdin.flush()
            if ending != ENDINGS[-1]:
                screen.wait_until_gone("the end")
        assert screen.finish() == 0
