"""Queueing and retries, against a tracker that fails when it is told to."""

import random
import threading
from collections import defaultdict

import pytest

from tests.trackers.services import wait_until
from tune_metric_reporter.metrics.notices import Notices
from tune_metric_reporter.trackers import outbox as outbox_module
from tune_metric_reporter.trackers.backlog import size_of
from tune_metric_reporter.trackers.outbox import Outbox
from tune_metric_reporter.trackers.service import Outcome, Row, TrialInfo


class Tracker:
    """Calls `fault` with each call's name and argument, and records the call unless that raises."""

    name, batch_size = "Tracker", 10

    def __init__(self, fault=lambda call, argument: None, threads=1):
        self.fault, self.threads, self.calls = fault, threads, defaultdict(list)

    def check(self):
        self.fault("check", None)

    def is_temporary(self, error):
        return isinstance(error, ConnectionError)

    def open(self, trial):
        self.fault("open", trial)
        tracker = self

        class Run:
            def __getattr__(self, call):
                def record(argument, *_):
                    tracker.fault(call, argument)
                    tracker.calls[trial.trial_id].append((call, argument))

                return record

        return Run()

    def steps(self, name="a"):
        return [row.step for call, rows in self.calls[name] if call == "log" for row in rows]


def trial(name="a"):
    return TrialInfo(name, name, "sweep", "", None, 0.0)


def row(step, values=3):
    return Row(step, step, 0.0, dict.fromkeys(map(str, range(values)), 1.0), {}, {})


def outbox_of(tracker):
    return Outbox(tracker, Notices(), lambda: None)


def failing(error, *calls):
    def fault(call, argument):
        if call in calls:
            raise error

    return fault


@pytest.mark.parametrize("seed", range(6))
def test_everything_arrives_once_and_in_order_through_random_faults(seed, monkeypatch):
    monkeypatch.setattr(outbox_module, "LINGER_S", 0.001)
    monkeypatch.setattr(outbox_module, "FIRST_RETRY_S", 0.0001)
    faults, order = random.Random(seed), random.Random(seed)

    def fault(call, argument):
        if faults.random() < 0.2:
            raise ConnectionError

    tracker = Tracker(fault, threads=1 + seed % 3)
    outbox, sent = outbox_of(tracker), defaultdict(list)
    for name in "abcd":
        outbox.configure(trial(name), {"name": name})
    for step in range(400):
        name = order.choice("abcd")
        outbox.log(trial(name), row(step, order.choice([0, 1, 4, 25])))
        sent[name].append(step)
    for name in "abcd":
        outbox.end(trial(name), Outcome.FINISHED)
    outbox.close(60)
    assert not outbox.unsent
    for name in "abcd":
        first, *batches, last = tracker.calls[name]
        assert (first, last) == (("configure", {"name": name}), ("end", Outcome.FINISHED))
        assert tracker.steps(name) == sent[name]
        assert all(len(b) == 1 or sum(len(r.values) for r in b) <= 10 for _, b in batches)


def test_results_are_sent_while_the_run_goes_on_and_share_requests():
    tracker = Tracker()
    outbox = outbox_of(tracker)
    with outbox._changed:
        for step in range(6):
            outbox.log(trial(), row(step))
        outbox.end(trial(), Outcome.FAILED)
    wait_until(lambda: ("end", Outcome.FAILED) in tracker.calls["a"])
    assert [len(rows) for call, rows in tracker.calls["a"] if call == "log"] == [3, 3]
    outbox.close(60)


def test_a_tracker_that_hangs_holds_up_neither_the_driver_nor_the_end(caplog, monkeypatch):
    monkeypatch.setattr(outbox_module, "FIRST_PROGRESS_S", 0)
    entered, released = threading.Event(), threading.Event()
    outbox = outbox_of(Tracker(lambda call, _: call == "log" and (entered.set(), released.wait())))
    outbox.log(trial(), row(0))
    entered.wait()
    for step in range(1, 1200):
        outbox.log(trial(), row(step))
    outbox.end(trial(), Outcome.FINISHED)
    outbox.close(0.2)
    released.set()
    assert outbox.unsent == {"results": 1200, "statuses": 1}
    assert "Still sending to Tracker: 1,200 results, 1 final status." in caplog.text
    assert "Could not send 1,200 results, 1 final status to Tracker." in caplog.text


def test_the_end_does_not_wait_out_the_whole_time_limit_for_a_dead_tracker(caplog, monkeypatch):
    monkeypatch.setattr(outbox_module, "OUTAGE_PATIENCE_S", 0.1)
    outbox = outbox_of(Tracker(failing(ConnectionError("no route"), "check")))
    outbox.log(trial(), row(0))
    outbox.close(float("inf"))
    assert outbox.unsent == {"results": 1}
    assert caplog.text.count("is not taking results") == 1
    assert "The last error was ConnectionError: no route" in caplog.text


def test_a_full_queue_drops_the_oldest_results_of_the_longest_backlog(caplog, monkeypatch):
    monkeypatch.setattr(outbox_module, "MAX_BYTES", 10 * size_of(row(0)))
    tracker = Tracker(failing(ConnectionError(), "check"))
    outbox = outbox_of(tracker)
    outbox.log(trial("b"), row(0))
    for step in range(100):
        outbox.log(trial(), row(step))
    outbox.end(trial(), Outcome.FINISHED)
    tracker.fault = failing(None)
    outbox.close(60)
    assert (tracker.steps(), tracker.steps("b")) == (list(range(91, 100)), [0])
    assert tracker.calls["a"][-1] == ("end", Outcome.FINISHED)
    assert outbox.unsent == {"results": 91}
    assert caplog.text.count("The oldest are being dropped") == 1


def test_a_refused_batch_costs_no_other():
    def fault(call, rows):
        if call == "log" and rows[0].step == 1:
            raise ValueError("refused")

    tracker = Tracker(fault)
    outbox = outbox_of(tracker)
    for step in range(3):
        outbox.log(trial(), row(step, values=10))
    outbox.close(60)
    assert (tracker.steps(), outbox.unsent) == ([0, 2], {"results": 1})


def test_a_run_that_cannot_be_opened_is_counted_in_full():
    outbox = outbox_of(Tracker(failing(ValueError("no such project"), "open")))
    outbox.configure(trial(), {})
    outbox.log(trial(), row(0))
    outbox.end(trial(), Outcome.FINISHED)
    outbox.close(60)
    assert outbox.unsent == {"results": 1, "configs": 1, "statuses": 1}


def test_an_upload_that_keeps_failing_does_not_cost_the_status():
    tracker = Tracker(failing(ConnectionError(), "upload"))
    outbox = outbox_of(tracker)
    outbox.upload(trial(), "folder", at_once=True)
    outbox.end(trial(), Outcome.FINISHED)
    outbox.close(60)
    assert (tracker.calls["a"], outbox.unsent) == ([("end", Outcome.FINISHED)], {"uploads": 1})
