"""The live view, in a pseudo-terminal."""

import signal
import subprocess

import pytest

from .terminal import terminal
from .trials import last_table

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


RUN = """
import sys, time
from pathlib import Path
from tune_metric_reporter.local_ray import local_ray

def endless(config):
    print("worker says hello")
    while True:
        tune.report({"episode_reward_mean": 7})
        time.sleep(0.1)

with local_ray():
    from ray import tune
    from tune_metric_reporter import MetricReporter

    class Stall(tune.Callback):
        def on_step_end(self, iteration, trials, **info):
            if (folder / "crash").exists():
                raise KeyError("driver")
            if (folder / "stall").exists():
                print("stalled")
                time.sleep(600)

    folder = Path(sys.argv[1])
    try:
        tune.run(
            endless, progress_reporter=MetricReporter(), callbacks=[Stall()], storage_path=folder
        )
    except BaseException as error:
        print("caught", type(error).__name__)
    print("the end")
"""


@pytest.mark.parametrize("ending", ["ctrl-c", "second ctrl-c", "driver exception"])
def test_however_a_run_ends_one_table_stays_and_the_cursor_is_below_it(ending, tmp_path):
    with terminal(RUN, tmp_path, columns=120, lines=40) as screen:
        screen.wait_for("worker says hello", "Best: ")
        if ending == "driver exception":
            (tmp_path / "crash").touch()
        elif ending == "ctrl-c":
            screen.process.send_signal(signal.SIGINT)
        else:
            (tmp_path / "stall").touch()
            screen.wait_for("stalled")
            screen.process.send_signal(signal.SIGINT)
            screen.wait_for("Stop signal received")
            screen.process.send_signal(signal.SIGINT)
        assert screen.finish() == 0
    text = screen.text
    assert text.count("Trial name") == text.count(" elapsed") == 1
    assert last_table(text)[0]["reward"] == "7"
    assert text.index("worker says hello") < text.index("Trial name") < text.index("the end")
    assert ending == "driver exception" or text.index("Stop signal") < text.index("Trial name")
    assert not screen.screen.cursor.hidden
    assert not "".join(screen.screen.display[screen.screen.cursor.y :]).strip()
