"""Bad arguments, missing extras, pickles and credentials."""

import copy
import os
import pickle
import sys
from unittest.mock import Mock, patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ray.air.integrations.mlflow import MLflowLoggerCallback
from ray.air.integrations.wandb import WandbLoggerCallback

from tests.trackers.driving import Trial, log_all
from tests.trackers.services import free_port, wandb_runs
from tune_metric_reporter import DedupMLflowLogger, DedupWandbLogger
from tune_metric_reporter.trackers import credentials, outbox
from tune_metric_reporter.trackers.mlflow.limits import KeyNames

LOGGERS = {"mlflow": DedupMLflowLogger, "wandb": DedupWandbLogger}


@pytest.mark.integration
@pytest.mark.parametrize("extra", LOGGERS)
def test_a_missing_extra_is_named(extra, monkeypatch):
    assert issubclass(LOGGERS[extra], MLflowLoggerCallback | WandbLoggerCallback)
    monkeypatch.setitem(sys.modules, extra, None)
    with pytest.raises(ImportError, match=f"pip install {extra}"):
        LOGGERS[extra]()


@pytest.mark.parametrize("extra", LOGGERS)
@pytest.mark.parametrize("bad", [{"step": 1}, {"noise": 0}, {"include": 1}, {"upload_timeout": -1}])
def test_a_bad_argument_is_named(extra, bad):
    pytest.importorskip(extra)
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(bad))}= takes"):
        LOGGERS[extra](**bad)


@pytest.mark.slow
@given(st.lists(st.text("a./ (é_2") | st.text(min_size=60, max_size=300), unique=True))
def test_any_keys_get_distinct_names_that_mlflow_accepts(keys):
    validation = pytest.importorskip("mlflow.utils.validation")
    names = KeyNames().of(keys)
    assert len(set(names)) == len(keys)
    for name in names:
        validation._validate_metric(name, 1.0, 0, 0)


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("to https://ada:p@ss@host/api failed", "to https://host/api failed"),
        ("postgresql://ada:a/b+c@db/x", "postgresql://ada@db/x"),
        ("Invalid url: http://ada:a/b@host/health", "Invalid url: http://host/health"),
        ("http://[::1]:5000/ada@example.org", "http://[::1]:5000/ada@example.org"),
        ("file://C:/runs/ada@home", "file://C:/runs/ada@home"),
        ("http://only-a-token@host", "http://host"),
        ("postgresql+psycopg2://ada:p%40ss@db:5432/x", "postgresql+psycopg2://ada@db:5432/x"),
        ("mysql://db/x?user=ada&password=abc&ssl=1", "mysql://db/x?user=ada&password=&ssl=1"),
        ("http://host:5000/ada@example.org", "http://host:5000/ada@example.org"),
        ("Bearer from-the-environment", "Bearer ***"),
    ],
)
def test_credentials_are_taken_out_of_text(text, safe):
    os.environ["MLFLOW_TRACKING_TOKEN"] = "from-the-environment"
    assert credentials.redacted(text) == safe


@pytest.mark.slow
def test_an_unreachable_server_is_reported_without_its_password(tmp_path, caplog, monkeypatch):
    pytest.importorskip("mlflow")
    monkeypatch.setattr(outbox, "OUTAGE_PATIENCE_S", 0)
    uri = f"http://ada:hunter2@127.0.0.1:{free_port()}"
    logger = DedupMLflowLogger(uri, tracking_token="token-1234")
    log_all(logger, Trial(tmp_path), [{"a": 1}])
    assert logger.unsent == {"results": 1, "configs": 1, "statuses": 1}
    assert "request to http://127.0.0.1" in caplog.text
    assert "hunter2" not in caplog.text and "token-1234" not in caplog.text


def test_a_pickle_holds_no_credentials_yet_a_copy_in_this_process_has_them():
    pytest.importorskip("mlflow")
    uri = "https://ada:hunter2@127.0.0.1"
    logger = DedupMLflowLogger(uri, registry_uri=uri, tracking_token="token-1234", tags={"a": 1})
    stored = pickle.dumps(copy.deepcopy(logger))
    assert b"hunter2" not in stored and b"token-1234" not in stored
    loaded = pickle.loads(stored)
    assert (loaded.tracking_uri, loaded.tracking_token) == (uri, "token-1234")

    credentials._withheld.clear()  # As in a new process.
    loaded = pickle.loads(stored)
    assert (loaded.tracking_uri, loaded.tracking_token) == ("https://127.0.0.1", None)
    os.environ["MLFLOW_TRACKING_URI"] = uri
    assert loaded._connect().destination.tracking_uri == uri


@pytest.mark.slow
def test_a_restored_wandb_logger_without_its_key_logs_offline(tmp_path, caplog):
    wandb = pytest.importorskip("wandb")
    logger = DedupWandbLogger("project", settings=wandb.Settings(api_key="k" * 40, run_notes="n"))
    stored = pickle.dumps(logger)
    assert b"k" * 40 not in stored
    credentials._withheld.clear()
    loaded = pickle.loads(stored)
    # Ray's real search for a key would need WANDB_MODE unset, which W&B remembers for good.
    no_key = Mock(side_effect=[ValueError("No WandB API key found."), None])
    os.environ["WANDB_MODE"] = "dryrun"  # Also offline, but told apart from the logger's choice.
    with patch.object(WandbLoggerCallback, "setup", no_key):
        loaded._connect()
        assert loaded._options().arguments["mode"] == "offline"
    assert "logged offline. Set WANDB_API_KEY" in caplog.text
    os.environ["WANDB_MODE"] = "offline"
    log_all(loaded, Trial(tmp_path, {"database": "mysql://ada:hunter2@db"}), [])
    [run] = wandb_runs(tmp_path)
    assert (run.record.notes, run.config["database"]) == ("n", "mysql://ada@db")
