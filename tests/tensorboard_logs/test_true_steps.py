"""Rewinds, as a real TensorBoard draws them with each of its loaders."""

import math
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from pyarrow.fs import LocalFileSystem
from ray import tune
from ray.tune.schedulers import PopulationBasedTraining
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboardX import SummaryWriter

from tests.events import event_files, raw_values
from tests.inline import inline_actors
from tests.tensorboard_logs.board import LOADERS, serving
from tests.tensorboard_logs.conftest import log_results
from tests.tuning import CheckpointConfig, FailureConfig, fit, stored_rows
from tune_metric_reporter import default_callbacks
from tune_metric_reporter.writers.tensorboard import Charting, Earlier, EventLog

pytestmark = pytest.mark.slow

FORMAT_1 = Path(__file__).parent / "format_1"


def attempt(number, iterations, rare_at=(), batch=100):
    """Each value tells which attempt reported it."""
    for iteration in iterations:
        rare = {"rare": number, "spread": [number, 9]} if iteration in rare_at else {}
        counters = {"training_iteration": iteration, "timesteps_total": batch * iteration}
        yield {"x": number, **rare, **counters}


FIRST = list(attempt(1, [1, 2, 3, 4], rare_at=[1, 4]))
SECOND = list(attempt(2, [3, 4, 5], rare_at=[5]))


class Learner(tune.Trainable):
    """Fails in its fourth iteration for as long as the file `fault` exists."""

    def setup(self, config):
        self.score = 0

    def step(self):
        if self.iteration == 3 and (fault := Path(self.config.get("fault", "/none"))).exists():
            fault.unlink()
            raise RuntimeError("lost")
        self.score += self.config["lr"]
        return {"score": self.score, "timesteps_total": 100 * (self.iteration + 1)}

    def save_checkpoint(self, folder):
        return {"score": self.score}

    def load_checkpoint(self, state):
        self.score = state["score"] + 0.5


def tuned(root, name, config, tune_config=None, **options):
    options.update(callbacks=default_callbacks(), stop={"training_iteration": 6}, verbose=0)
    checkpoints = CheckpointConfig(checkpoint_frequency=2)
    return fit(
        Learner, root, config, tune_config, name=name, checkpoint_config=checkpoints, **options
    )


def write_tune_runs(root):
    fault = root / "fault"
    config = {"lr": 1, "fault": str(fault)}
    fault.touch()
    (retried,) = tuned(root, "retry", config, failure_config=FailureConfig(max_failures=1))
    fault.touch()
    assert tuned(root, "restore", config).errors
    (restored,) = tune.Tuner.restore(str(root / "restore"), Learner, resume_errored=True).fit()
    scheduler = PopulationBasedTraining(
        time_attr="training_iteration",
        perturbation_interval=2,
        synch=True,
        hyperparam_mutations={"lr": [1, 8]},
        custom_explore_fn=lambda config: {"lr": 4},
    )
    goal = {"scheduler": scheduler, "metric": "score", "mode": "max"}
    population = list(tuned(root, "pbt", {"lr": tune.grid_search([8, 1])}, goal))
    return SimpleNamespace(retried=retried, restored=restored, population=population)


def write_late(root, name, earlier, later, config=None):
    """Storage answers only after the trial has ended."""
    log_results(root / name, earlier, {"lr": 1}, failed=True)
    log = EventLog(root.parent / f"staging-{name}", Charting())
    log.set_parameters(config or {"lr": 1})
    for result in later:
        log.write(result)
    log.end(failed=False)
    log.add_earlier(Earlier.read(LocalFileSystem(), str(root / name)))
    log.close()
    shutil.copytree(log.path.parent, root / name, dirs_exist_ok=True)


def write_scripted_runs(root):
    log_results(root / "one process", FIRST + SECOND, {"lr": 1})
    log_results(root / "two processes", FIRST, {"lr": 1}, failed=True)
    log_results(root / "two processes", SECOND, {"lr": 1})
    write_late(root, "late storage", FIRST, SECOND)
    shutil.copytree(FORMAT_1, root / "format 1")
    log_results(root / "format 1", SECOND, {"lr": 1})
    (root / "earlier file gone").mkdir()
    shutil.copy(event_files(root / "two processes")[-1], root / "earlier file gone")

    log_results(root / "uneven", [*FIRST[:3], *attempt(2, [3], batch=110)])
    again = list(attempt(2, [1, 2], batch=150))
    log_results(root / "from scratch", FIRST + again, {"lr": 2})
    log_results(root / "reused", FIRST, {"lr": 1}, failed=True)
    log_results(root / "reused", again, {"lr": 2})
    write_late(root, "reused, late storage", FIRST, again, {"lr": 2})

    epochs = [{**result, "epoch": result["training_iteration"] - 1} for result in FIRST + again]
    log_results(root / "epochs", epochs, {"lr": 2}, step="epoch")
    with SummaryWriter(str(root / "own writer")) as writer:
        writer.add_scalar("mine", 7, 500)
    log_results(root / "own writer", FIRST)
    mixed = [{"x": 1, "spread": value} for value in ([3.0, 5.0], 4.0, [])]
    log_results(root / "mixed", mixed, {"shape": (8, 8)}, failed=True)


@pytest.fixture(scope="module")
def runs(ray_cluster, tmp_path_factory):
    root = tmp_path_factory.mktemp("boards") / "runs"
    write_scripted_runs(root)
    with inline_actors(cpus=2):
        runs = write_tune_runs(root)
    runs.root, runs.name = root, lambda result: str(Path(result.path).relative_to(root))
    return runs


@pytest.fixture(scope="module", params=LOADERS)
def board(runs, request):
    count = len({path.parent for path in runs.root.rglob("*tfevents*")})
    with serving(runs.root, request.param) as board:
        board.wait_until(lambda board: len(board.get("plugin/scalars/tags")) == count)
        # The runs are listed before each is read to its end. One more is read only after that.
        last = runs.root / f"z-{request.param}"
        log_results(last, FIRST)
        board.wait_until(lambda board: board.points(last.name, "x"))
        yield board


@pytest.mark.parametrize("run", ["one process", "two processes", "late storage", "format 1"])
def test_only_the_surviving_points_are_drawn_each_at_its_true_step(board, run):
    assert board.points(run, "x") == [(100, 1), (200, 1), (300, 2), (400, 2), (500, 2)]
    assert board.points(run, "rare") == [(100, 1), (500, 2)]
    assert [step for step, _ in board.points(run, "spread", "histograms")] == [100, 500]
    assert board.sessions()[run] == ({"lr": 1}, "STATUS_SUCCESS")


@pytest.mark.parametrize("run", ["one process", "two processes", "late storage"])
def test_scripts_that_read_the_files_meet_no_invented_value(runs, run):
    folder, tag = runs.root / run, "ray/tune/rare"
    points = EventAccumulator(str(folder)).Reload().Scalars(tag)
    assert [(point.step, point.value) for point in points] == [(100, 1), (500, 2)]
    raw = [(step, value.simple_value) for step, value in raw_values(folder) if value.tag == tag]
    assert [point for point in raw if not math.isnan(point[1])] == [(100, 1), (400, 1), (500, 2)]


def test_an_undone_iteration_goes_even_if_its_repetition_has_a_higher_step(board):
    assert board.points("uneven", "x") == [(100, 1), (200, 1), (330, 2)]


def test_a_later_file_can_be_read_without_the_earlier_one(board):
    assert board.points("earlier file gone", "rare") == [(500, 2)]
    assert [step for step, _ in board.points("earlier file gone", "spread", "histograms")] == [500]


@pytest.mark.parametrize("run", ["from scratch", "reused", "reused, late storage"])
def test_a_start_from_scratch_keeps_nothing(board, run):
    assert board.points(run, "x") == [(150, 2), (300, 2)]
    assert board.points(run, "rare") == board.points(run, "spread", "histograms") == []
    assert board.sessions()[run] == ({"lr": 2}, "STATUS_SUCCESS")


def test_a_purge_from_step_zero_spares_the_hparams_row(board):
    assert board.points("epochs", "x") == [(0, 2), (1, 2)]
    assert board.sessions()["epochs"] == ({"lr": 2}, "STATUS_SUCCESS")


def test_a_scripts_own_event_file_is_left_alone(board):
    (point,) = board.get("plugin/scalars/scalars", run="own writer", tag="mine")
    assert point[1:] == [500, 7]


def test_a_number_under_a_histograms_key_is_drawn(board):
    assert [step for step, _ in board.points("mixed", "spread", "histograms")] == [1, 2]


def test_hparams_shows_a_failure_and_the_parameters_of_all_trials(board):
    assert board.sessions()["mixed"] == ({"shape": "(8, 8)"}, "STATUS_FAILURE")
    columns = board.get("plugin/hparams/experiment", {"experimentName": ""})["hparamInfos"]
    assert {column["name"] for column in columns} == {"lr", "fault", "shape"}


@pytest.mark.parametrize("trial", ["retried", "restored"])
def test_a_failed_trial_goes_on_from_its_checkpoint_and_succeeds(board, runs, trial):
    run = runs.name(getattr(runs, trial))
    scores = [1, 2, 3.5, 4.5, 5.5, 6.5]
    assert board.points(run, "score") == list(zip(range(100, 700, 100), scores, strict=True))
    assert board.sessions()[run][1] == "STATUS_SUCCESS"


def test_after_an_exploit_each_point_has_its_own_step_and_parameters(board, runs):
    rates = set()
    for trial in runs.population:
        surviving = {}
        for row in stored_rows(trial):
            step = row["timesteps_total"]
            surviving = {s: r for s, r in surviving.items() if s < step} | {step: row}
        run = runs.name(trial)
        assert board.points(run, "score") == [(s, r["score"]) for s, r in surviving.items()]
        ran_with = [(step, row["config"]["lr"]) for step, row in surviving.items()]
        assert board.points(run, "config/lr") == ran_with
        rates |= {rate for _, rate in ran_with}
    assert 4 in rates
