"""A Node process that has the JavaScript client loaded and runs what a test gives it."""

import asyncio
import json
import subprocess
from pathlib import Path

from tests.needs import need

FOLDER = Path(__file__).parent


def node_command():
    """What starts Node with a WebSocket of its own, if it has one."""
    node = need("node")
    known = subprocess.run([node, "--help"], capture_output=True, text=True).stdout
    return [node, *(flag for flag in ["--experimental-websocket"] if flag in known)]


class Node:
    def __init__(self):
        self._process = subprocess.Popen(
            [*node_command(), FOLDER / "evaluate.mjs"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def run(self, code, **constants):
        """Return what the body of an async function returns, through JSON."""
        header = "".join(f"const {name} = {json.dumps(v)};" for name, v in constants.items())
        print(json.dumps(header + code), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline() or '{"error": "Node has exited"}')
        assert "error" not in answer, answer["error"]
        return answer["value"]

    async def __call__(self, code, **constants):
        """As `run`, while this process's gateway goes on serving."""
        async with asyncio.timeout(60):
            return await asyncio.to_thread(self.run, code, **constants)

    def close(self):
        self._process.kill()
        self._process.communicate()
