"""A real TensorBoard on 127.0.0.1."""

import json
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

_open = build_opener(ProxyHandler({})).open


@contextmanager
def tensorboard(logdir, fast):
    """Yields a function that queries a plugin route. `fast` picks the Rust loader."""
    options = ["--host=127.0.0.1", "--port=0", f"--load_fast={str(fast).lower()}"]
    command = [sys.executable, "-m", "tensorboard.main", f"--logdir={logdir}", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(m[0] for line in server.stderr if (m := re.search(r"http://127\S+/", line)))

            def query(route, body=None, **arguments):
                data = body and json.dumps(body).encode()
                address = f"{url}data/plugin/{route}?{urlencode(arguments)}"
                with _open(Request(address, data, {"Content-Type": "text/plain"})) as response:
                    return json.load(response)

            # A full pipe would block the server.
            threading.Thread(target=server.stderr.readlines, daemon=True).start()
            yield query
        finally:
            server.terminate()


def eventually(read, expected, timeout_s=60):
    """Reads until the server, which loads in the background, has what is expected."""
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        try:
            if read() == expected:
                return
        except (OSError, KeyError):
            pass
        time.sleep(0.2)
    assert (found := read()) == expected, found
