import os
from pathlib import Path

import pytest
from hypothesis import settings

from tune_metric_reporter.local_ray import confine_ray, local_ray

confine_ray()

ROOT = Path(__file__).parent.parent
# Ray workers and child drivers unpickle trainables by their module in `tests`.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def ray_cluster():
    with local_ray(num_cpus=4):
        yield
