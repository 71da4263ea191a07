import pytest


@pytest.fixture
def staging(tmp_path):
    """A trial's folder, laid out as Tune does. It uploads everything in `driver_artifacts`."""
    uploaded = tmp_path / "session" / "driver_artifacts"
    uploaded.mkdir(parents=True)
    return uploaded / "trial_t0"


@pytest.fixture
def stored(tmp_path):
    return tmp_path / "stored"
