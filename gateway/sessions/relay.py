"""Forwards frames from regions to clients, in order and without decoding their contents.

A client gets a frame only if it is a newer snapshot or builds on the last one that it got.
"""

import struct
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter

from msgspec import Raw, msgpack

from gateway.protocol import encode
from gateway.protocol.messages import Fingerprint
from gateway.sessions.channels import GatewayChannels
from gateway.sessions.deadlines import Deadlines
from gateway.sessions.region_sender import RegionSender
from gateway.sessions.session import RelayedFrame, Session, SessionState
from gateway.sessions.stats import Stats
from shard.messages.players import FRAME_HEAD, SNAPSHOT, CallInput, Frames, Input
from shard.settings import WorldSettings

HEAD = struct.Struct(f"<{FRAME_HEAD.itemsize // 8}q")
"""One `FRAME_HEAD` row."""

REORDER_TICKS = 3
MAX_EARLY_FRAMES = 8

NOT_RUN = "refused", "the session ended before this command ran"

_APPLIED, _RESULTS = 2, 9
"""Indexes into a frame, as `shard.frames.layout` fixes them."""


class Relay:
    def __init__(
        self,
        settings: WorldSettings,
        players: Mapping[int, Session],
        regions: RegionSender,
        channels: GatewayChannels,
        stats: Stats,
        welcome: Callable[[Session], None],
    ) -> None:
        self._players = players
        self._regions = regions
        self._channels = channels
        self._stats = stats
        self._welcome = welcome
        self._gaps: Deadlines[Session] = Deadlines(REORDER_TICKS * settings.tick_seconds)

    def deliver(self, batches: Iterable[Frames], now: float, *, behind: bool) -> None:
        """If the gateway is `behind`, each client gets its several frames in one write."""
        held: dict[Session, list[bytes]] = {s: [] for s in self._players.values()} if behind else {}
        for session, messages in held.items():
            session.send = messages.append
        for frames in batches:
            self._deliver(frames, now)
        for session, messages in held.items():
            session.send = session.link.send
            if messages:
                session.link.send_all(messages)

    def _deliver(self, frames: Frames, now: float) -> None:
        """The loop's first branch is the gateway's hot path."""
        tick, data, find = frames.tick, frames.data, self._players.get
        subscriptions, with_lines = frames.subscriptions, self._channels.with_lines
        self._channels.prepare(tick)
        start = others = other_bytes = 0
        for entity, ticket, previous, applied, region, end in HEAD.iter_unpack(frames.heads):
            session = find(entity)
            if (
                session is not None
                and session.tick == previous
                and session.ticket == ticket
                and session.applied == applied
                and session.region == region
                and not session.paused
                and not session.early
                and entity not in subscriptions
            ):
                session.tick = tick
                if session.newest_line < previous:
                    session.send(data[start:end])
                else:
                    session.send(with_lines(session, data[start:end], previous, tick))
            else:
                others += 1
                other_bytes += end - start
                if session is None or session.ticket != ticket:
                    self._regions.detach_ticket(entity, ticket, region)
                else:
                    extras = subscriptions.get(entity), frames.last_shown, frames.fingerprint
                    frame = RelayedFrame(tick, previous, applied, region, data[start:end], *extras)
                    self._reorder(session, frame, now)
            start = end
        self._stats.frames += len(frames.heads) // HEAD.size - others
        self._stats.bytes += start - other_bytes

    def resync(self, session: Session) -> None:
        """Ask for a snapshot that is newer than `session.missed`."""
        if session.state is SessionState.PLAYING:
            self._stats.resyncs += 1
        self._regions.queue_attach(session)

    def set_region(self, session: Session, region: int) -> None:
        if region != session.region:
            session.region = region
            if session.inputs.unapplied:
                self._regions.queue_inputs(session)

    def drop_early(self, session: Session) -> None:
        self._stats.dropped += len(session.early)
        session.early.clear()
        self._gaps.cancel(session)

    def advance(self, now: float) -> float:
        for session in self._gaps.expire(now):
            newest = max(session.early.values(), key=attrgetter("tick"))
            self.set_region(session, newest.region)
            self.drop_early(session)
            session.missed = max(session.missed, newest.tick)
            if not session.paused:
                self.resync(session)
        return self._gaps.earliest()

    def check_invariants(self) -> None:
        waiting = {session for session in self._players.values() if session.early}
        assert self._gaps.running == waiting, "early frames and their timers differ"

    def _reorder(self, session: Session, frame: RelayedFrame, now: float) -> None:
        """Forward, hold or drop a frame that the hot path could not send."""
        if frame.tick <= session.tick:
            self._stats.dropped += 1
        elif session.paused:
            self._stats.dropped += 1
            session.missed = max(session.missed, frame.tick)
            self._note_progress(session, frame)
        elif frame.previous in (SNAPSHOT, session.tick):
            self._forward(session, frame)
            if session.early:
                self._release_early(session)
            if 0 < session.timed_input <= session.applied:
                self._stats.latency.observe(now - session.timed_at)
                session.timed_input = 0
        elif len(session.early) >= MAX_EARLY_FRAMES or frame.previous in session.early:
            self._stats.dropped += 1
        else:
            session.early[frame.previous] = frame
            if session not in self._gaps.running:
                self._gaps.start(session, now)

    def _release_early(self, session: Session) -> None:
        early = session.early
        while not session.paused and (frame := early.pop(session.tick, None)):
            self._forward(session, frame)
        for previous in [previous for previous in early if previous < session.tick]:
            del early[previous]
            self._stats.dropped += 1
        if not early:
            self._gaps.cancel(session)

    def _forward(self, session: Session, frame: RelayedFrame) -> None:
        data, last_tick = frame.data, session.tick
        if session.state is SessionState.ATTACHING:
            last_tick = session.lines_from = frame.last_shown
        if frame.subscriptions is not None or frame.previous == SNAPSHOT:
            self._channels.subscribe(session, frame.subscriptions or {})
        if session.newest_line >= last_tick:
            data = self._channels.with_lines(session, data, last_tick, frame.tick)
        session.tick = frame.tick
        if frame.tick >= session.missed:
            session.missed = -1
        self._note_progress(session, frame)
        if session.state is SessionState.ATTACHING:
            self._welcome(session)
        if frame.fingerprint != session.fingerprint:  # new code always starts with a snapshot
            session.fingerprint = frame.fingerprint
            if session.version > 1:
                session.send(encode(Fingerprint(frame.fingerprint)))
        self._stats.frames += 1
        self._stats.bytes += len(frame.data)
        session.send(data)

    def _note_progress(self, session: Session, frame: RelayedFrame) -> None:
        if frame.applied != session.applied:
            session.applied = frame.applied
            if session.inputs.mark_applied(frame.applied):
                self._regions.queue_inputs(session)
        self.set_region(session, frame.region)


def with_unrun_calls_refused(last_frame: bytes, inputs: Iterable[Input]) -> bytes:
    """Add refusals to a session's last frame: a call above its `applied` will never run."""
    parts = msgpack.decode(last_frame, type=list[Raw])
    applied = msgpack.decode(parts[_APPLIED], type=int)
    refusals = [
        (i.number, *NOT_RUN) for i in inputs if isinstance(i, CallInput) and i.number > applied
    ]
    results = msgpack.decode(parts[_RESULTS], type=list[Raw])
    return msgpack.encode([*parts[:_RESULTS], [*results, *refusals], *parts[_RESULTS + 1 :]])
