"""Runs the benchmarks named on the command line, or all, each in a process of its own."""

import subprocess
import sys

BENCHMARKS = (
    "tensorboard_logger",
    "text_loggers",
    "tune_run",
    "trackers",
    "run_logger",
    "reporter",
    "stored",
    "analysis",
    "episode_metrics",
    "scaling",
)

if unknown := set(sys.argv[1:]).difference(BENCHMARKS):
    sys.exit(f"No benchmark is called {', '.join(unknown)}. There are: {', '.join(BENCHMARKS)}.")
for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
