import os
from pathlib import Path

import pytest
from hypothesis import settings

from tune_metric_reporter.local_ray import confine_ray, local_ray

confine_ray()

ROOT = Path(__file__).parent.parent
# Ray workers and child drivers unpickle trainables by their module in `tests`.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))

os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true", WANDB_ERROR_REPORTING="false", WANDB_MODE="offline"
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def ray_cluster():
    with local_ray(num_cpus=4):
        yield


@pytest.fixture
def inline(ray_cluster):
    """Tuners in this test run their trainables in this process: see tests/inline.py."""
    from tests.inline import inline_actors

    with inline_actors():
        yield


def pytest_collection_modifyitems(items):
    for item in items:
        if "ray_cluster" in item.fixturenames:
            item.add_marker("slow")
