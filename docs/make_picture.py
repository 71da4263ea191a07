"""Makes docs/table.svg from a real PBT run of PPO: `python docs/make_picture.py`. Needs RLlib.

With `--watch` it only shows the same run live.
"""

import io
import os
import re
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

from rich.console import Console
from rich.text import Text

from tune_metric_reporter.local_ray import local_ray

WIDTH = 120
# rich's own template loads a font from the web.
SVG = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font-family: Menlo, "DejaVu Sans Mono", Consolas, monospace;
  font-size: {char_height}px; }}
.{unique_id}-title {{ font: bold 18px sans-serif; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">
{backgrounds}
<g class="{unique_id}-matrix">{matrix}</g>
</g>
</svg>
"""


class Recording(io.StringIO):
    def isatty(self) -> bool:
        return True


def train(**reporter_options: object) -> None:
    with local_ray(num_cpus=4), tempfile.TemporaryDirectory() as storage:
        from ray import tune
        from ray.rllib.algorithms.ppo import PPOConfig
        from ray.tune.schedulers import PopulationBasedTraining

        from tune_metric_reporter import MetricReporter

        space = {"lr": tune.loguniform(1e-5, 3e-3), "clip_param": tune.uniform(0.1, 0.4)}
        config = (
            PPOConfig()
            .environment("CartPole-v1")
            .env_runners(num_env_runners=0)
            .training(train_batch_size=1000, minibatch_size=250, num_epochs=6, **space)
            .rl_module(model_config={"fcnet_hiddens": [32]})
            .evaluation(evaluation_interval=3, evaluation_duration=2)
        )
        scheduler = PopulationBasedTraining(
            time_attr="timesteps_total",
            metric="episode_reward_mean",
            mode="max",
            perturbation_interval=4000,
            hyperparam_mutations=space,
        )
        tune.Tuner(
            "PPO",
            param_space=config,
            tune_config=tune.TuneConfig(scheduler=scheduler, num_samples=4),
            run_config=tune.RunConfig(
                storage_path=storage,
                stop={"timesteps_total": 16_000},
                progress_reporter=MetricReporter(**reporter_options),
            ),
        ).fit()


def main() -> None:
    if "--watch" in sys.argv:
        train()
        return
    os.environ.update(COLUMNS=str(WIDTH), TERM="xterm-256color")
    with redirect_stdout(Recording()) as output:
        train(live=False, max_report_frequency=1)
    reports = re.findall(r"^\S*4 trials.*?Best:[^\n]*", output.getvalue(), re.M | re.S)
    running = [report for report in reports if "TERMINATED" not in report]
    console = Console(record=True, width=WIDTH, file=io.StringIO())
    console.print(Text.from_ansi(running[-1]))
    picture = console.export_svg(title="PBT on PPO, CartPole-v1", code_format=SVG, unique_id="t")
    Path(__file__).with_name("table.svg").write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    main()
