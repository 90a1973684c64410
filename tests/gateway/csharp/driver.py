"""A .NET process that has the C# client loaded, and runs the methods of program/Commands.cs."""

import asyncio
import base64
import subprocess
from pathlib import Path

import msgpack

from tests.gateway.csharp import dotnet


class Thrown(Exception):
    """A C# exception, as its class and its message."""


class Driver:
    def __init__(self):
        sources = sorted((Path(__file__).parent / "program").glob("*.cs"))
        self._process = subprocess.Popen(
            dotnet.command(dotnet.build(sources, name="Worldshard.Tests")),
            env=dotnet.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def run(self, name, *arguments):
        self._process.stdin.write(base64.b64encode(msgpack.packb([name, *arguments])) + b"\n")
        self._process.stdin.flush()
        line = self._process.stdout.readline()
        assert line, "dotnet has exited"
        error, result = msgpack.unpackb(base64.b64decode(line), strict_map_key=False)
        if error:
            raise Thrown(error)
        return result

    async def __call__(self, name, *arguments):
        """As `run`, while this process's gateway goes on serving."""
        async with asyncio.timeout(60):
            return await asyncio.to_thread(self.run, name, *arguments)

    def close(self):
        self._process.kill()
        self._process.communicate()
