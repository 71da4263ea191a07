import pytest

from tests.s3 import s3  # noqa: F401
from tune_metric_reporter import load_experiment
from tune_metric_reporter.analysis.standings import Board
from tune_metric_reporter.stored.discovery import Discovery

from .runs import error_of, lines, records, rllib, run, write_csv, write_state, write_trial


@pytest.fixture
def bucket(s3):  # noqa: F811
    return s3


@pytest.fixture
def experiment(bucket, tmp_path):
    folder = tmp_path / "my run"
    write_trial(folder / "a [1]", [rllib(i, i / 2) for i in range(300)], {"lr": 0.1})
    write_csv(folder / "b", [rllib(1, 1.0, old=True)])
    write_state(folder, {"a [1]": ("RUNNING", {"lr": 0.1}), "b": ("TERMINATED", {"lr": 0.2})})
    for path in folder.rglob("*.*"):
        upload(bucket, path.relative_to(tmp_path), path.read_bytes())
    return folder


def upload(bucket, key, content):
    with bucket.filesystem.open_output_stream(f"{bucket.bucket}/{key}") as file:
        file.write(content)


def test_a_uri_reads_like_a_local_folder(experiment, bucket):
    uri = bucket.uri("my run")
    assert records(uri) == records(experiment) == records(experiment.as_uri())
    assert load_experiment(uri).trials[1].location == "s3://runs/my run/b"
    assert records(bucket.uri("my run/b/"))[0]["status"] == "TERMINATED"
    assert load_experiment(uri).dataframe("ts").equals(load_experiment(experiment).dataframe("ts"))


def test_event_files_are_built_from_a_uri(experiment, bucket, tmp_path):
    outcome = run("tensorboard", bucket.uri("my run"), "--out", tmp_path / "out")
    assert "301 results of 2 trials" in outcome.stdout


def test_watching_sees_a_new_upload(experiment, bucket):
    board = Board(Discovery(bucket.uri("my run")))
    board.standings()
    longer = (experiment / "a [1]/result.json").read_text() + lines([rllib(300, 999.0)])
    upload(bucket, "my run/a [1]/result.json", longer.encode())
    assert board.standings().records()[0]["reward"] == 999


def test_a_wrong_key_gets_one_line_without_the_credentials(bucket):
    assert error_of("show", bucket.uri("nothing")) == 'Error: "s3://runs/nothing" does not exist.'
