"""Warns of the RLlib versions that count a trial's steps again when it is restored."""

from collections.abc import Mapping
from typing import Any

import ray

from ..metrics import catalog
from ..metrics.notices import Notices


def warn_of_doubled_steps(
    result: Mapping[Any, Any], notices: Notices, ray_version: str = ray.__version__
) -> None:
    """Call with a restored trial's first result.

    With no remote env runners, the algorithm and its local runner both get the checkpoint's step
    count back, and the algorithm then adds the runner's to its own: 64 steps go on from 128.
    """
    config = result.get(catalog.CONFIG)
    if (
        isinstance(config, Mapping)
        and config.get("enable_env_runner_and_connector_v2") is True
        and config.get("num_env_runners") == 0
        and (2, 40) <= tuple(map(int, ray_version.split(".")[:2])) < (2, 53)
    ):
        notices.once(
            "doubled steps",
            f"With num_env_runners=0, RLlib {ray_version} counts a trial's env steps again each"
            " time it is restored, as after a retry, a pause or a PBT exploit. So"
            " num_env_steps_sampled_lifetime is now too high, in charts and for any stop condition"
            " or scheduler that reads it. Upgrade to Ray 2.53 or later, or set num_env_runners=1.",
        )
