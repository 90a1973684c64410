"""Runs a client's driver, and keeps what it reports, as docs/internals/conformance.md says."""

import asyncio
import itertools
import json
from pathlib import Path
from types import SimpleNamespace

from tests.conformance.values import from_json, to_json

PATIENCE = 60
"""Seconds that any wait may take before it counts as a failure."""


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not (value := condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return value


class Failure(Exception):
    """An error that the client has given its program."""

    def __init__(self, type, code=None, reason=None):
        super().__init__(type, code, reason)
        self.type, self.code, self.reason = type, code, reason


async def failure(request):
    """The type and the code of the error with which a request ends."""
    try:
        value = await request
    except Failure as error:
        return error.type, error.code
    raise AssertionError(f"it should have failed, and gave {value!r}")


class Driver:
    """One process, with any number of sessions."""

    def __init__(self, command, environment):
        self._command, self._environment = command, environment
        self._process = None
        self._numbers = itertools.count(1)
        self._answers, self._sessions = {}, {}

    async def start(self):
        """Start it unless it is running, so that a crash fails only one scenario."""
        if self._process is None or self._reading.done():
            await self.stop()
            self._process = await asyncio.create_subprocess_exec(
                *self._command,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                cwd=Path(__file__).parents[2],
                env=self._environment,
                limit=1 << 26,
            )
            self._reading = asyncio.create_task(self._read())

    async def stop(self):
        while self._answers:
            self._answers.popitem()[1].cancel()
        if self._process is not None:
            if self._process.returncode is None:
                self._process.kill()
            await self._process.wait()
            self._process = None

    def new_session(self):
        number = next(self._numbers)
        session = self._sessions[number] = Session(self, number)
        return session

    def ask(self, session, do, **fields):
        """Send a request at once, and return the future of its answer."""
        assert not self._reading.done(), "the driver has ended"
        number, loop = next(self._numbers), asyncio.get_running_loop()
        answer = self._answers[number] = loop.create_future()
        line = json.dumps({"id": number, "session": session, "do": do, **fields})
        self._process.stdin.write(f"{line}\n".encode())
        loop.call_later(PATIENCE, self._settle, number, TimeoutError(f"no answer to {line:.200}"))
        return answer

    async def _read(self):
        why = "the driver has ended"
        try:
            async for line in self._process.stdout:
                match json.loads(line):
                    case {"id": number, "error": error}:
                        self._settle(number, Failure(**error))
                    case {"id": number} as answer:
                        self._settle(number, None, answer.get("value"))
                    case {"session": number, **notice}:
                        self._sessions[number].take(notice)
        except Exception as error:
            why = f"the driver wrote a bad line: {error!r}"
        for number in list(self._answers):
            self._settle(number, AssertionError(why))

    def _settle(self, number, error, value=None):
        if (answer := self._answers.pop(number, None)) and not answer.done():
            answer.set_exception(error) if error else answer.set_result(value)


def _entity(data):
    return SimpleNamespace(**data | {"props": from_json(data["props"])})


class Session:
    """One player's session in a driver. What it lacks as an attribute is read from its `state`."""

    def __init__(self, driver, number):
        self._driver, self._number = driver, number
        self.frames = []
        """Each has the `state` that was reported with it, which may be of a later tick."""
        self.connection_states, self.new_fingerprints = [], []
        self.ending = None

    @property
    def state(self):
        return self.frames[-1].state

    def __getattr__(self, name):
        return getattr(self.frames[-1].state, name)

    def take(self, notice):
        match notice:
            case {"frame": frame, "state": state}:
                state["me"] = _entity(state["me"])
                state["entities"] = {data["id"]: _entity(data) for data in state["entities"]}
                frame["changed"] = {id: from_json(props) for id, props in frame["changed"]}
                frame["events"] = [
                    SimpleNamespace(**event | {"fields": from_json(event["fields"])})
                    for event in frame["events"]
                ]
                self.frames.append(SimpleNamespace(**frame, state=SimpleNamespace(**state)))
            case {"connection": state}:
                self.connection_states.append(state)
            case {"fingerprint": fingerprint}:
                self.new_fingerprints.append(fingerprint)
            case {"ending": error}:
                self.ending = Failure(**error)

    def do(self, request, /, **fields):
        return self._driver.ask(self._number, request, **fields)

    def call(self, command, /, **arguments):
        """It is sent at once, so calls keep the order in which they are written."""
        answer = self.do("call", command=command, arguments=to_json(arguments))

        async def result():
            return from_json(await answer)

        return asyncio.ensure_future(result())

    def events(self, name):
        return [event for frame in self.frames for event in frame.events if event.name == name]

    async def ended(self):
        await until(lambda: self.ending)
        return self.ending.type, self.ending.code

    async def frames_pass(self, count):
        goal = len(self.frames) + count
        await until(lambda: len(self.frames) >= goal)
