import re
import shlex
from pathlib import Path

import pytest

from tests.streams import load_stream

from .runs import run, write_trial

MANUAL = Path(__file__).parents[2] / "docs" / "command-line.md"
EXAMPLES = "".join(re.findall(r"```sh\n(.*?)```", MANUAL.read_text(), re.S)).splitlines()


@pytest.mark.parametrize("example", EXAMPLES)
def test_each_shell_example_of_the_manual_works(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for stream in ("2.61.0-ppo", "2.9.3-ppo-eval"):
        write_trial(tmp_path / "runs" / "cartpole" / stream, load_stream(stream)[:3])
    write_trial(tmp_path / "runs/pendulum/t", load_stream("2.9.3-ppo-pendulum")[:2])
    program, *arguments = shlex.split(example)
    outcome = run(*arguments)
    assert (program, outcome.exit_code, outcome.stderr) == ("tune-metrics", 0, "")
    assert outcome.stdout
