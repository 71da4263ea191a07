"""One opening of a run: plays Tune's part towards the callbacks and the reporter."""

import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ray.tune import Callback
from ray.tune.experiment import Trial

from ..metrics import catalog
from ..metrics.flatten import flatten, numbered
from ..metrics.notices import Notices, quoted
from ..metrics.numbers import as_number
from ..tune.reporter.metric_reporter import MetricReporter
from .configs import as_config
from .counters import Counters
from .folder import RunFolder
from .interrupts import is_interruption
from .trial import LoopTrial

# As often as Tune saves an experiment's state.
_SAVE_EVERY_S = 10.0


class Session:
    def __init__(
        self,
        path: Path,
        config: dict[str, Any] | None,
        callbacks: Sequence[Callback],
        reporter: Any,
    ) -> None:
        self._notices = Notices()
        self._folder = RunFolder(path, self._notices)
        self._reporter = reporter
        self._callbacks: dict[str, Callback] = {}
        for callback in callbacks:
            self._callbacks[numbered(callback.__class__.__name__, self._callbacks)] = callback
        self._counters = Counters()
        self._step = 0
        self._is_started = False
        self._save_at = 0.0

        path.mkdir(parents=True, exist_ok=True)
        self._state = self._folder.read_state()
        self._callback_states = self._folder.read_callback_states()
        # Ray's hooks are typed for its own Trial.
        self.trial: Any = LoopTrial(path, "", self._state.get("num_failures", 0))
        trial = self.trial
        self._trials: list[Any] = [trial]
        self._set_up_reporter()
        self._replay()
        known_id = self._state.get("trial_id") or trial.last_result.get("trial_id")
        trial.trial_id = str(known_id or secrets.token_hex(4))
        earlier_config = trial.last_result.get(catalog.CONFIG)
        trial.config = config or (earlier_config if isinstance(earlier_config, dict) else {})
        self._has_config = config is not None

    def open(self) -> None:
        """Raises if a callback cannot be set up, or the folder cannot be written."""
        for name, callback in self._callbacks.items():
            if (state := self._callback_states.get(name)) is not None:
                callback.set_state(state)
            callback.setup(stop=None, num_samples=1, total_num_samples=1)
        self._write_state()

    def start(self) -> None:
        """Without a config, the start waits for the first result, which may bring one."""
        if self._has_config:
            self._start_trial()
        self._counters.start_clock()

    def log(self, metrics: Mapping[str, Any]) -> None:
        trial, result = self.trial, dict(metrics)
        self._counters.fill(result)
        result["trial_id"] = trial.trial_id
        if not self._step and result[catalog.ITERATION] <= 1 < trial.iteration:
            self._notices.once(
                "restart",
                f"{quoted(trial.path)} holds {trial.iteration:,} iterations, but this loop starts "
                "from scratch, so its curves replace theirs. result.json keeps both. To go on "
                "instead, restore a checkpoint first; for a new run, use a new folder.",
            )
        own_config = as_config(result.get(catalog.CONFIG))
        if not self._is_started:
            trial.config = own_config or trial.config
            self._start_trial()
        result[catalog.CONFIG] = trial.config if own_config is None else own_config

        step = self._step = self._step + 1
        callbacks, trials = self._callbacks.values(), self._trials
        for callback in callbacks:
            callback.on_step_begin(iteration=step, trials=trials)
        for callback in callbacks:
            callback.on_trial_result(iteration=step, trials=trials, trial=trial, result=result)
        self._observe(result)
        for callback in callbacks:
            callback.on_step_end(iteration=step, trials=trials)
        if self._reporter and self._reporter.should_report(trials, done=False):
            self._reporter.report(trials, False)
        if time.monotonic() >= self._save_at:
            self._save()
        self._counters.start_clock()

    def close(self, error: BaseException | None) -> None:
        """Ends every callback, even if one of them raises."""
        trial = self.trial
        is_success = error is None or (isinstance(error, SystemExit) and not error.code)
        # The stack runs its calls last to first.
        with ExitStack() as stack:
            if self._reporter:
                stack.callback(self._reporter.report, self._trials, True)
            callbacks = list(reversed(self._callbacks.values()))
            for callback in callbacks:
                stack.callback(callback.on_experiment_end, trials=self._trials)
            stack.callback(self._save)
            if not self._is_started:
                self._start_trial()
            if error is None or is_success:
                trial.status, hook = Trial.TERMINATED, "on_trial_complete"
            elif is_interruption(error):
                trial.status = Trial.PAUSED  # As in Tune, no callback is told that it ended.
                return
            else:
                trial.status, hook = Trial.ERROR, "on_trial_error"
                with self._surviving_faults():
                    trial.record_failure(error)
            for callback in callbacks:
                arguments = {"iteration": self._step, "trials": self._trials, "trial": trial}
                stack.callback(getattr(callback, hook), **arguments)

    def _set_up_reporter(self) -> None:
        if self._reporter:
            self._reporter.setup(start_time=time.time(), total_samples=1, metric=None, mode=None)
        options = self._reporter._arguments if isinstance(self._reporter, MetricReporter) else {}
        if options.get("metric") or options.get("mode"):
            self._state.update(metric=options.get("metric"), mode=options.get("mode"))

    def _replay(self) -> None:
        """Gives the counters and the table the results from before this opening."""
        for result in self._folder.results():
            self._counters.recall(result)
            self._observe(result)
        last, saved = self.trial.last_result, self._state.get("last_result")
        if saved and (
            not last or saved.get("timestamp", 0) > (as_number(last.get("timestamp")) or 0)
        ):
            self._counters.recall(saved)
            self._observe(saved)

    def _observe(self, result: dict[str, Any]) -> None:
        if isinstance(self._reporter, MetricReporter):
            self._reporter.observe(self.trial, result)
        # The next opening finds its step here, which an iteration's second result may lack.
        last = self.trial.last_result
        is_second = last.get(catalog.ITERATION, -1) == result.get(catalog.ITERATION)
        self.trial.last_result = last | result if is_second else result

    def _start_trial(self) -> None:
        self._is_started = True
        for callback in self._callbacks.values():
            callback.on_trial_start(iteration=0, trials=self._trials, trial=self.trial)
        self._save()

    def _write_state(self) -> None:
        trial = self.trial
        facts = {name: getattr(trial, name) for name in ("trial_id", "status", "num_failures")}
        # All that the folder knows of the results, if no callback writes them there.
        numbers = {key: as_number(value) for key, value in flatten(trial.last_result).items()}
        facts["last_result"] = {key: value for key, value in numbers.items() if value is not None}
        self._folder.write_state({"metric": None, "mode": None, **self._state, **facts})

    def _save(self) -> None:
        self._save_at = time.monotonic() + _SAVE_EVERY_S
        with self._surviving_faults():
            self._write_state()
            # A callback that this opening lacks may be back in the next.
            states = {name: callback.get_state() for name, callback in self._callbacks.items()}
            self._folder.write_callback_states(self._callback_states | states)

    @contextmanager
    def _surviving_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # A full disk, or a callback's state that cannot be pickled.
            self._notices.once(
                "state",
                f"RunLogger could not save the state of {quoted(self._folder.path)}: "
                f"{type(error).__name__}: {error}. Training goes on.",
            )
