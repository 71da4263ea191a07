import sys

import pytest

from tests.analysis.sweeps import by_seed, error_of, output, plain, rllib, write_sweep
from tune_metric_reporter import load_experiment
from tune_metric_reporter.analysis.plots.chart import COLOURS, tick_text


@pytest.fixture
def sweep(tmp_path):
    trials = by_seed({0.1: [40, 44, 48], 0.01: [80, 84, 88]}, steps=[500_000, 1e6, 1_500_000])
    return write_sweep(tmp_path / "sweep", trials, fixed={"gamma": 0.9})


@pytest.fixture
def matplotlib():
    return pytest.importorskip("matplotlib")


@pytest.fixture
def plotext():
    return pytest.importorskip("plotext")


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.mark.slow
def test_a_line_and_a_band_per_setting(sweep, matplotlib):
    figure = load_experiment(sweep).plot()
    figure.draw_without_rendering()
    (axes,) = figure.axes
    assert isinstance(figure, matplotlib.figure.Figure)
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("env steps", "reward")
    assert legend_of(figure) == ["lr=0.01", "lr=0.1"]
    lines = {line.get_color(): line.get_ydata().tolist() for line in axes.lines}
    assert lines == {COLOURS[0]: [21, 42, 84], COLOURS[1]: [11, 22, 44]}
    assert len(axes.collections) == 2
    assert "1.2M" in [tick.get_text() for tick in axes.get_xticklabels()]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("suffix", "start"), {"png": b"\x89PNG", "svg": b"<?xml", "PDF": b"%PDF"}.items()
)
def test_files(sweep, matplotlib, suffix, start):
    out = sweep.parent / "figures" / f"curves.{suffix}"
    output("plot", sweep, "--out", out, "--log", "--smooth", "0.5", "--x", "iter")
    assert out.read_bytes().startswith(start) and b"/Type3" not in out.read_bytes()


@pytest.mark.slow
def test_several_metrics_and_a_users_text(tmp_path, matplotlib):
    series = {"$loss^$": [1, 0.1, 0.01], "accuracy": [0.1, 0.2, 0.3]}
    trials = [({"_tag": tag}, plain(**series)) for tag in (r"$\nope$", "b")]
    experiment = load_experiment(write_sweep(tmp_path, trials))
    figure = experiment.plot(*series, log=True, out=tmp_path / "plot.png")
    assert [(a.get_ylabel(), a.get_yscale()) for a in figure.axes] == [(n, "log") for n in series]
    assert legend_of(figure) == [r"_tag=$\nope$", "_tag=b"]


def test_of_many_settings_only_the_best_are_named(tmp_path):
    chart = load_experiment(write_sweep(tmp_path, by_seed({n: [n] for n in range(40)}))).chart()
    assert chart.legend == [f"lr={n}" for n in range(39, 32, -1)]
    assert chart.crowd == "33 other trials" and len(chart.panels[0].lines) == 40


def test_the_legend_holds_only_what_tells_settings_apart(tmp_path):
    for size in (1, 2):
        trials = [({"model": {"size": size}, "same": 1}, rllib([size]))]
        write_sweep(tmp_path / str(size), trials, fixed={"output": f"/runs/{size}"})
    assert load_experiment(tmp_path).chart().legend == ["size=2", "size=1"]


def test_ragged_ends_are_trimmed_but_a_longer_repeat_is_kept(tmp_path):
    def steps(*trials):
        folder = tmp_path / str(len(trials[1]))
        trials = [({"seed": at}, rllib([1] * len(s), s)) for at, s in enumerate(trials)]
        return load_experiment(write_sweep(folder, trials)).chart().panels[0].lines[0].curve.step

    assert steps([100, 200, 300], [110, 210, 310]).tolist() == [110, 200, 210, 300]
    assert steps([100, 200], [100, 200, 300, 400, 500])[-1] == 500


@pytest.mark.parametrize("charset", ["utf-8", "ascii"])
def test_the_terminal_plot_needs_no_colour(sweep, plotext, charset):
    text = output("plot", sweep, charset=charset, env={"COLUMNS": "70"})
    lines = text.splitlines()
    assert lines[0] == "reward" and "1.4M" in text and "** lr=0.01   oo lr=0.1" in lines
    assert max(map(len, lines)) <= 70 and "\x1b" not in text
    highest = {mark: min(at for at, row in enumerate(lines) if 3 * mark in row) for mark in "*o"}
    assert highest["*"] < highest["o"]


@pytest.mark.parametrize("values", [[5], [0, 0], [1e-9, 1e12], [-1, 1e-3, 2e-3]])
@pytest.mark.parametrize("options", [[], ["--log"]])
def test_odd_curves_are_drawn(tmp_path, plotext, values, options):
    arguments = ["plot", write_sweep(tmp_path, [({}, rllib(values))]), *options]
    if options and max(values) <= 0:
        assert "log scale" in error_of(*arguments)
    else:
        assert any("*" in line for line in output(*arguments).splitlines()[:-1])


def test_ticks():
    cases = [(1.5e6, 5e5), (250e3, 5e4), (0.30000000004, 0.1), (1e-17, 0.1), (1_000_200, 100)]
    assert [tick_text(*case) for case in cases] == ["1.5M", "250k", "0.3", "0", "1.0002M"]


def test_bad_files_are_refused(sweep, matplotlib):
    assert ".png, .svg or .pdf" in error_of("plot", sweep, "--out", "curves.docx")
    (sweep / "taken").touch()
    assert "Cannot write" in error_of("plot", sweep, "--out", sweep / "taken" / "curves.png")


def test_a_missing_extra_is_named(sweep, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotext", None)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install matplotlib" in error_of("plot", sweep)
    with pytest.raises(ImportError, match=r"needs matplotlib.*pip install"):
        load_experiment(sweep).plot()


@pytest.mark.parametrize("options", [[], ["--log"]])
def test_a_loss_that_explodes_to_the_largest_floats_is_drawn(tmp_path, options):
    pytest.importorskip("plotext")
    write_sweep(tmp_path, [({}, plain(loss=[1e-320, 1, 1e150, 1e308]))])
    assert "e+" in output("plot", tmp_path, "--metric", "loss", *options)


def test_colours_that_do_not_mean_best_get_a_warning(tmp_path, caplog):
    write_sweep(tmp_path, [({"lr": lr}, plain(loss=[lr])) for lr in range(8)], metric="loss")
    load_experiment(tmp_path).chart(mode="min")
    assert not caplog.text
    load_experiment(tmp_path).chart()
    assert "not the best" in caplog.text
