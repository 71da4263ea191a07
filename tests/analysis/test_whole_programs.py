import re
import subprocess
import sys

import pytest

from tests.analysis.sweeps import by_seed, write_sweep
from tests.events import series
from tests.tuning import HAS_NEW_STACK, tiny_ppo
from tune_metric_reporter import load_experiment
from tune_metric_reporter.cli.demo import _print_answers


@pytest.mark.skipif(not HAS_NEW_STACK, reason="The example uses today's tune.RunConfig.")
def test_the_ppo_sweep_ends_with_a_figure_and_a_loaded_checkpoint(inline, tmp_path):
    pytest.importorskip("matplotlib")
    from examples.ppo_sweep import main

    algorithm = main(tiny_ppo(), 256, str(tmp_path / "runs"), tmp_path / "figure.pdf")
    experiment = load_experiment(tmp_path / "runs")
    best = experiment.best()
    assert (algorithm.iteration, algorithm.config.seed) == (best.iteration, best.config["seed"])
    algorithm.stop()
    assert sorted(experiment.compare()[["lr", "n"]].values.tolist()) == [[3e-5, 3], [1e-3, 3]]
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_the_demo_needs_no_torch_and_ends_with_a_comparison_and_a_plot(tmp_path):
    pytest.importorskip("plotext")
    code = (
        "import sys; sys.modules['torch'] = None; from tune_metric_reporter.cli import main; main()"
    )
    command = [sys.executable, "-c", code, "demo", "--out", tmp_path]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.search(r"Trial name .* ts +reward", output) and "healthy" not in output
    assert re.search(r"(?s)tensorboard --logdir.*\nlr=0.06 is clearly ahead.*env steps", output)
    assert output.splitlines()[-1] == "mean and 95% interval of 3 repeats"
    runs = [series(folder) for folder in tmp_path.glob("*/*") if folder.is_dir()]
    assert [run["env_runners/episode_return_mean"][-1][0] >= 7000 for run in runs] == [True] * 6


def test_without_the_extra_the_demo_says_how_to_get_the_plot(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "plotext", None)
    _print_answers(write_sweep(tmp_path, by_seed({1: [1, 2], 2: [30, 31]})))
    output = capsys.readouterr().out
    assert "lr=2 is clearly ahead." in output
    assert "pip install matplotlib 'plotext<6' && tune-metrics plot" in output
