"""A real TensorBoard server, asked as its web page asks it."""

import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

LOADERS = {"rust": "--load_fast=true", "python": "--load_fast=false"}


class Board:
    def __init__(self, url):
        self._url = url

    def get(self, route, body=None, **query):
        data = body and json.dumps(body).encode()
        url = f"{self._url}data/{route}?{urlencode(query)}"
        request = Request(url, data, {"Content-Type": "text/plain"})
        with build_opener(ProxyHandler({})).open(request) as response:
            return json.load(response)

    def points(self, run, tag, plugin="scalars"):
        """[(step, value), ...], which is empty for a tag that has no point left."""
        route = {"scalars": "scalars/scalars", "histograms": "histograms/histograms"}[plugin]
        try:
            points = self.get(f"plugin/{route}", run=run, tag=f"ray/tune/{tag}")
        except HTTPError as error:
            assert error.code == 404
            return []
        return [(step, value) for _, step, value in points]

    def sessions(self):
        """{run: (parameters, status)}"""
        statuses = ["STATUS_UNKNOWN", "STATUS_SUCCESS", "STATUS_FAILURE", "STATUS_RUNNING"]
        request = {"allowedStatuses": statuses, "sliceSize": 1000}
        groups = self.get("plugin/hparams/session_groups", request)["sessionGroups"]
        return {s["name"]: (g["hparams"], s["status"]) for g in groups for s in g["sessions"]}

    def wait_until(self, has_loaded):
        deadline = time.monotonic() + 120
        while not has_loaded(self):
            assert time.monotonic() < deadline, "TensorBoard did not load the runs"
            time.sleep(0.1)


@contextmanager
def serving(folder, loader):
    command = [sys.executable, "-m", "tensorboard.main", "--logdir", str(folder), LOADERS[loader]]
    command += ["--host", "127.0.0.1", "--port", "0", "--reload_interval", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            urls = (re.search(r"http://127\.0\.0\.1:\d+/", line) for line in server.stderr)
            yield Board(next(filter(None, urls))[0])
        finally:
            server.terminate()
