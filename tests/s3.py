"""An S3 server on 127.0.0.1. A test module imports the `s3` fixture to use it."""

import logging
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import pytest

BUCKET = "runs"


@dataclass(frozen=True)
class S3:
    endpoint: str
    #: A pyarrow filesystem, whose paths begin with `bucket`.
    filesystem: Any
    bucket: str = BUCKET

    def uri(self, key=""):
        """A URI that holds all that another process needs to reach `key`."""
        options = {"scheme": "http", "endpoint_override": self.endpoint, "region": "us-east-1"}
        return f"s3://test:test@{self.bucket}/{key}?{urlencode(options)}"


@pytest.fixture(scope="module")
def s3():
    moto_server = pytest.importorskip("moto.server")
    from pyarrow.fs import S3FileSystem

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = moto_server.ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        endpoint = f"127.0.0.1:{server.get_host_and_port()[1]}"
        filesystem = S3FileSystem(
            access_key="test",
            secret_key="test",
            region="us-east-1",
            scheme="http",
            endpoint_override=endpoint,
            allow_bucket_creation=True,
        )
        filesystem.create_dir(BUCKET)
        yield S3(endpoint, filesystem)
    finally:
        server.stop()
