"""One bot: a real client that counts what it gets and keeps no frames."""

import math
import time
from contextlib import suppress
from ssl import SSLContext
from typing import Any

import msgspec

from gateway.bots.core import BotCore, FrameSummary
from gateway.bots.report import BotReport
from gateway.client.connection import ClientConnection
from gateway.client.core import Frame
from gateway.client.errors import CommandError, Disconnected
from gateway.protocol import Code

RESUME_SECONDS = 15.0

_decode_summary = msgspec.msgpack.Decoder(FrameSummary).decode


class Bot:
    def __init__(self, url: str, report: BotReport, ssl: SSLContext | None, **login: Any) -> None:
        self._core = BotCore(**login)
        self._connection = ClientConnection(url, self._core, resume_timeout=RESUME_SECONDS, ssl=ssl)
        self._connection.on_frame, self._connection.on_end = self._count, self._ended
        self._connection.on_message = self._on_message
        self._report = report
        self._tick = -1
        self._counted_resumes = 0
        self._may_teleport = True
        self._timed: tuple[int, float] | None = None
        """The one move whose latency is being measured, and when it was given."""
        self._steers = False
        """If so, `_timed` has the number of a step and not of a move."""
        self._core.clock = time.monotonic
        self.playing = False

    @property
    def position(self) -> tuple[float, float]:
        assert self._core.me is not None
        return self._core.me.position

    async def join(self) -> None:
        """Afterwards the bot is `playing`, or the report says why not."""
        with suppress(Disconnected):
            await self._connection.open()

    async def leave(self) -> None:
        if self.playing and not self._connection.is_up:
            self._report.add_error("the connection was lost and had not been resumed at the end")
        self._set_playing(False)
        await self._connection.close()

    def move_to(self, x: float, y: float) -> None:
        number = self._core.move_to(x, y)
        if self._timed is None:
            self._timed = number, time.perf_counter()
        self._connection.flush()

    def steer(self, dx: float, dy: float) -> None:
        """Call `take_steps` next."""
        if not (self._steers or self._core.prediction.is_allowed):
            self._report.add_error("the player may not steer; set direct = true under [movement]")
        self._steers = True
        if self._timed is None:
            self._timed = self._core.prediction.taken + 1, time.perf_counter()
        self._core.steer(dx, dy)

    def take_steps(self) -> float:
        """Return when more are due, by `time.monotonic`."""
        due = self._core.advance()
        self._connection.flush()
        return due

    def teleport(self, x: float, y: float) -> None:
        """Does nothing while a teleport is unanswered, or ever again once one has failed."""
        if self._may_teleport:
            self._may_teleport = False
            self._report.teleports += 1
            self._core.call("teleport", {"x": x, "y": y})
            self._connection.flush()

    def _on_message(self, data: bytes) -> None:
        """Count a frame that concerns only other entities here, as applying it costs more."""
        if self.playing:
            self._report.bytes += len(data)
        if self._steers:  # every frame then says how far its steps have got
            return self._connection.receive(data)
        try:
            frame = _decode_summary(data)
        except msgspec.DecodeError:
            return self._connection.receive(data)
        if not self.playing or (counts := self._core.apply_summary(frame)) is None:
            return self._connection.receive(data)
        self._tick, report = frame.tick, self._report
        report.frames += 1
        report.enters += counts[0]
        report.leaves += counts[1]
        return None

    def _count(self, frame: Frame) -> None:
        report = self._report
        if self.playing:
            report.frames += 1
            report.snapshots += frame.snapshot
            report.resumes += self._connection.resumes - self._counted_resumes
            self._counted_resumes = self._connection.resumes
            if frame.tick > self._tick + 1:
                report.missing_ticks += frame.tick - self._tick - 1
        elif self._tick < 0:
            report.connected += 1
            self._set_playing(True)
        else:
            return
        self._tick = frame.tick
        report.enters += len(frame.entered)
        report.leaves += len(frame.left)
        applied = self._core.prediction.done if self._steers else self._core.applied
        if self._timed is not None and applied >= self._timed[0]:
            report.latencies[math.ceil(1000 * (time.perf_counter() - self._timed[1]))] += 1
            self._timed = None
        if not self._may_teleport:
            for _, error, value in self._core.take_results():
                self._may_teleport = error is None
                if error is not None:
                    report.add_error(str(CommandError("teleport", error, str(value))))

    def _set_playing(self, playing: bool) -> None:
        self._report.update_time()
        self._report.online += playing - self.playing
        self.playing = playing

    def _ended(self, ending: Disconnected) -> None:
        self._set_playing(False)
        if ending.code != Code.LOGGED_OUT:
            self._report.add_error(str(ending))
