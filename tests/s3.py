"""An S3 server on 127.0.0.1. A test module imports the `s3` fixture to use it."""

import logging
import threading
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
    #: While this is set, the server answers every request with 503.
    outage: threading.Event
    bucket: str = BUCKET

    def uri(self, key=""):
        """A URI that holds all that another process needs to reach `key`."""
        options = {"scheme": "http", "endpoint_override": self.endpoint, "region": "us-east-1"}
        return f"s3://test:test@{self.bucket}/{key}?{urlencode(options)}"


@pytest.fixture(scope="module")
def s3():
    moto_server = pytest.importorskip("moto.server")
    from pyarrow.fs import AwsStandardS3RetryStrategy, S3FileSystem
    from werkzeug.serving import make_server
    from werkzeug.wrappers import Response

    moto = moto_server.DomainDispatcherApplication(moto_server.create_backend_app)
    outage = threading.Event()

    def answer(environ, start_response):
        return (Response(status=503) if outage.is_set() else moto)(environ, start_response)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, answer, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        endpoint = f"127.0.0.1:{server.server_port}"
        filesystem = S3FileSystem(
            access_key="test",
            secret_key="test",
            region="us-east-1",
            scheme="http",
            endpoint_override=endpoint,
            allow_bucket_creation=True,
            retry_strategy=AwsStandardS3RetryStrategy(max_attempts=1),
        )
        filesystem.create_dir(BUCKET)
        yield S3(endpoint, filesystem, outage)
    finally:
        server.shutdown()
