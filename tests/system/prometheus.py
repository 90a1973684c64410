"""A real Prometheus on loopback, run from the files that `worldshard monitoring` wrote."""

import http.client
import json
import math
import subprocess
from contextlib import contextmanager
from urllib.parse import urlencode

from tests.needs import need
from tests.system.world import get


class Prometheus:
    def __init__(self, process, port):
        self.process = process
        self.address = f"127.0.0.1:{port}"

    def ask(self, path, **parameters):
        """None until it has started."""
        assert self.process.poll() is None
        try:
            status, body = get(self.address, f"/api/v1/{path}?{urlencode(parameters)}")
        except (OSError, http.client.HTTPException):
            return None
        assert status in (200, 503), (parameters, body)
        return json.loads(body)["data"] if status == 200 else None

    def values(self, query):
        """The results of a query that are numbers."""
        results = (self.ask("query", query=query) or {}).get("result", [])
        return [v for v in (float(result["value"][1]) for result in results) if math.isfinite(v)]


@contextmanager
def prometheus(folder, port):
    hurried = folder / "configs" / "hurried.yml"
    hurried.write_text(hurried.with_name("prometheus.yml").read_text().replace(": 5s", ": 500ms"))
    command = [
        need("prometheus"),
        f"--config.file={hurried}",
        f"--storage.tsdb.path={folder / 'data'}",
        f"--web.listen-address=127.0.0.1:{port}",
        f"--web.external-url=http://127.0.0.1:{port}",
        "--log.level=error",
    ]
    with subprocess.Popen(command) as process:
        try:
            yield Prometheus(process, port)
        finally:
            process.kill()
