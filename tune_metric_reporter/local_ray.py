"""Starts a throwaway Ray that stays on 127.0.0.1, for the demo, the tests and the benchmarks."""

import atexit
import os
import shutil
import site
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

_MULTI_NODE_SWITCH = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"


@cache
def confine_ray() -> None:
    """Keeps every Ray that this process or its children start off the network.

    Changes the process's environment, `HOME` included. Call it before importing Ray.
    """
    if "ray" in sys.modules and os.environ.get(_MULTI_NODE_SWITCH) != "0":
        raise RuntimeError("Ray chooses its address on import: call confine_ray() before that.")
    home = tempfile.mkdtemp(prefix="ray-home-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    # Without this file Ray asks cloud metadata addresses where it runs, usage stats or not.
    Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.update(
        {
            "PYTHONUSERBASE": site.getuserbase(),  # Workers must still find `pip install --user`.
            "HOME": home,
            "USERPROFILE": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "AWS_EC2_METADATA_DISABLED": "true",
            _MULTI_NODE_SWITCH: "0",
        }
    )


@contextmanager
def local_ray(num_cpus: int = 4, **init_options: Any) -> Iterator[None]:
    """Runs the block with a new single-node Ray, never one that is already running."""
    confine_ray()
    import ray

    defaults = {"include_dashboard": False, "object_store_memory": 200 * 2**20}
    ray.init(address="local", num_cpus=num_cpus, **{**defaults, **init_options})
    try:
        yield
    finally:
        ray.shutdown()
