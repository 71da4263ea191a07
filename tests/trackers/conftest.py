import os
import sys
from unittest.mock import patch

import pytest

from tests.trackers.services import MLflowServer, stay_offline
from tune_metric_reporter.trackers import credentials, outbox


@pytest.fixture(scope="session")
def tracker_home(tmp_path_factory):
    return tmp_path_factory.mktemp("trackers")


@pytest.fixture(autouse=True)
def isolated(tracker_home, monkeypatch):
    """Trackers stay offline and send promptly, and no test's credentials reach another."""
    monkeypatch.setattr(outbox, "LINGER_S", 0.05)
    monkeypatch.setattr(outbox, "FIRST_RETRY_S", 0.01)
    monkeypatch.setattr(outbox, "LONGEST_RETRY_S", 0.2)
    monkeypatch.setattr(credentials, "_secrets", set())
    monkeypatch.setattr(credentials, "_withheld", {})
    with patch.dict(os.environ, stay_offline(tracker_home)):
        for name in list(os.environ):
            if name.startswith(("MLFLOW_TRACKING", "MLFLOW_EXPERIMENT", "WANDB_API", "WANDB_DIR")):
                del os.environ[name]
        yield
        if sys.modules.get("mlflow"):
            sys.modules["mlflow"].set_tracking_uri(None)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    pytest.importorskip("mlflow")
    server = MLflowServer(tmp_path_factory.mktemp("mlflow"))
    server.start()
    yield server
    server.stop()


@pytest.fixture
def experiment(tmp_path):
    """A name that no other test has."""
    return tmp_path.name
