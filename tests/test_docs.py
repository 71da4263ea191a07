"""Every Python example in the README and the manual is a whole program, and runs here."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from tests.events import series

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {
    f"{page.name}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text()), 1)
}


@pytest.mark.parametrize("code", EXAMPLES.values(), ids=EXAMPLES)
def test_an_example_runs_without_a_failed_trial(code, ray_cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text(code)
    earlier_failures = set(Path.home().glob("ray_results/**/error.txt"))
    runpy.run_path("example.py", run_name="__main__")
    assert set(Path.home().glob("ray_results/**/error.txt")) == earlier_failures


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_demo_needs_no_torch_and_ends_with_a_tensorboard_command(tmp_path):
    code = (
        "import sys; sys.modules['torch'] = None; from tune_metric_reporter.cli import main; main()"
    )
    command = [sys.executable, "-c", code, "demo", "--out", tmp_path]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    logdir = Path(output.splitlines()[-1].partition("tensorboard --logdir ")[2])
    assert re.search(r"Trial name .* ts +reward", output)
    assert "healthy" not in output
    runs = [series(folder) for folder in logdir.iterdir() if folder.is_dir()]
    assert [run["env_runners/episode_return_mean"][-1][0] >= 7000 for run in runs] == [True] * 3
