"""Runs a Tuner's trainables in the test's own process.

Starting an actor takes seconds. Everything else stays real: Tune's controller, its schedulers,
the trainable classes, checkpoints, storage, and the pickling of each argument and result. Trials
take turns in a fixed order, so a run is also repeatable.
"""

import os
import random
import time
import traceback
import uuid
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import ray
from ray import cloudpickle
from ray.air.execution import FixedResourceManager
from ray.air.execution._internal import RayActorManager, actor_manager
from ray.exceptions import RayTaskError
from ray.train._internal import session
from ray.train._internal.storage import StorageContext
from ray.tune.execution import tune_controller
from ray.tune.trainable import trainable


class _Actor:
    """Passes for an actor handle. A call has run by the time `remote` returns."""

    def __init__(self, cls, kwargs):
        self._session, self._folder = None, os.getcwd()
        self._started = self._call(self._start, cls, cloudpickle.loads(cloudpickle.dumps(kwargs)))

    def _start(self, cls, kwargs):
        self._trainable = cls(**kwargs)

    def __getattr__(self, name):
        def remote(*args, **kwargs):
            if name == "__ray_ready__":
                return self._started
            if name == "__ray_terminate__":
                return ray.put(None)
            args, kwargs = cloudpickle.loads(cloudpickle.dumps((args, kwargs)))
            return self._call(getattr(self._trainable, name), *args, **kwargs)

        return SimpleNamespace(remote=remote)

    def _call(self, method, *args, **kwargs):
        # A function trainable expects a process's session and working folder to be its own.
        folder, session._session = os.getcwd(), self._session
        os.chdir(self._folder)
        try:
            return ray.put(method(*args, **kwargs))
        except Exception as error:
            return ray.put(RayTaskError(method.__name__, traceback.format_exc(), error))
        finally:
            self._session, self._folder, session._session = session._session, os.getcwd(), None
            os.chdir(folder)


class _Resources(FixedResourceManager):
    def acquire_resources(self, resource_request):
        acquired = super().acquire_resources(resource_request)
        acquired.annotate_remote_entities = lambda classes: [
            SimpleNamespace(remote=lambda **kwargs: _Actor(classes[0].__ray_actor_class__, kwargs))
        ]
        return acquired


def _oldest(futures, **_):
    """Stands in for `ray.wait`, since every future is ready."""
    # An id ends with the count of `ray.put` calls.
    return sorted(futures, key=lambda future: future.binary()[:-5:-1])[:1], []


def _uneven_clock():
    """A step that does nothing takes the same few microseconds in every trial, unlike real ones."""
    rng, lead = random.Random(0), 0.0

    def now():
        nonlocal lead
        lead += rng.uniform(0, 0.002)
        return time.time() + lead

    return SimpleNamespace(**vars(time) | {"time": now})


@contextmanager
def inline_actors(cpus=4):
    """Needs a running Ray, for its object store. `cpus` trials run at a time."""

    def manager(resource_manager):
        return RayActorManager(_Resources({"CPU": cpus}))

    # Tune names its staging folder by the second, and quick runs would share one.
    def init_storage(storage, *args, **kwargs):
        with patch("ray.tune.utils.date_str", lambda: uuid.uuid4().hex):
            construct(storage, *args, **kwargs)

    construct = StorageContext.__init__
    stand_in = SimpleNamespace(**vars(ray) | {"wait": _oldest, "kill": lambda actor: None})
    environment = {"TUNE_DISABLE_RESOURCE_CHECKS": "1", "RAY_CHDIR_TO_TRIAL_DIR": "1"}
    with (
        patch.object(tune_controller, "RayActorManager", manager),
        patch.object(actor_manager, "ray", stand_in),
        patch.object(actor_manager, "random", SimpleNamespace(shuffle=lambda futures: None)),
        patch.object(StorageContext, "__init__", init_storage),
        patch.object(trainable, "time", _uneven_clock()),
        patch.dict(os.environ, environment),
    ):
        yield
