"""The shard: the state machine that takes a region through the five steps of each tick.

1. Apply commands, mail and timers, then move.
2. Commit, and wait for the store. Nothing leaves before the state behind it is stored.
3. Send each region in reach one border batch.
4. Wait for their batches, up to a deadline.
5. Update the area of interest, and send each gateway its frames.

A shard that falls behind skips tick numbers; it never builds a backlog.

For a deploy it checks its commits against the new code, pauses after a tick that stores everything,
and then loads the region from the store again, as a replacement would.
"""

import math
from collections import deque
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from hashlib import blake2b

from msgspec.structs import replace

from shard.clock import WorldClock
from shard.dry_run import try_commit
from shard.examination import load_of, totals_of
from shard.game.code import GameCode
from shard.machine import STORE, Address, Envelope, Machine, Message
from shard.messages.border import BorderBatch, Handoffs, MailPosted
from shard.messages.operation import AskLoad, AskProfile, Examined
from shard.messages.players import AskDescription, Frames, GameDescribed, Inputs
from shard.messages.storage import Acknowledged, Commit, Committed, Fenced, Open, Opened
from shard.region import Region
from shard.region_map import Rect
from shard.runtime.crash_marker import CrashMarker
from shard.runtime.time_limit import TimeLimit
from shard.schema.errors import GameError
from shard.stats import ShardStats

BORDER_TIMEOUT = 0.75
"""Ticks from sending our batches to giving up on the neighbours'."""

FIRST_BORDER_SECONDS = 1.0
"""The same for the first tick of new code, in which the neighbours load their entities."""

KEPT_MESSAGES = 512
"""How many inputs and border batches are kept for new code that has not loaded the region yet."""

HANDOFF_TIMEOUT = 0.5
"""Ticks by which announced handoffs may hold up the next tick."""

SKEW_SECONDS = 10.0
"""The time over which a skew fades from the statistics, so that a scrape can catch it."""

FIRST_RETRY_SECONDS = 0.25
LAST_RETRY_SECONDS = 2.0


class Phase(Enum):
    OPENING = auto()
    IDLE = auto()
    COMMITTING = auto()
    BORDER = auto()
    ENDED = auto()


class Shard(Machine):
    def __init__(
        self,
        region: int,
        code: GameCode,
        nonce: bytes,
        on_error: Callable[[Exception], None] | None = None,
        crash_marker: CrashMarker | None = None,
    ) -> None:
        """`nonce` is random, and new for each process. `on_error` gets what game code raises."""
        super().__init__()
        self.number = region
        self.epoch = 0
        self.tick = 0
        self.fenced: Fenced | None = None
        """Why the store has shut this process out. It must then end."""
        self.stats = ShardStats()
        self.time_limit = TimeLimit(code.settings.handler_timeout)
        """Its driver says how time passes, or no handler is ever interrupted."""
        self._crash_marker = crash_marker or CrashMarker()
        self._new_region = partial(
            Region,
            region,
            crash_marker=self._crash_marker,
            time_limit=self.time_limit,
            on_error=on_error,
        )
        self._clock = WorldClock(code.settings.tick_rate)
        self._stopping = self._shares_description = False
        self._kept: deque[tuple[Address, Message]] = deque(maxlen=KEPT_MESSAGES)
        self._start(code, nonce, first_tick=0)

    def _start(self, code: GameCode, nonce: bytes, first_tick: int) -> None:
        self.code, self._settings, self._nonce = code, code.settings, nonce
        self.phase = Phase.OPENING
        self.region: Region | None = None
        self.misfit: str | None = None
        """Why the code given to `check_against` could not take one of its commits."""
        self._next_code: GameCode | None = None
        self._first_tick = first_tick
        """The tick with which every region starts new code, until it has run here. Otherwise 0."""
        self._pausing = self._last_tick = self.has_started = False
        self._request: Open | Commit = Open(nonce)
        self._acknowledged = Acknowledged(nonce, 0)
        self._checked_tick = self._mail_posted = self._asked_again = -1
        self._retry_after = FIRST_RETRY_SECONDS
        self._first_asked = math.inf
        self._due = self._committed_at = -math.inf

    @property
    def running(self) -> bool:
        return self.stats.ticks > 0 and self.phase is not Phase.ENDED

    @property
    def stopped(self) -> bool:
        return self.phase is Phase.ENDED

    @property
    def bounds(self) -> Rect | None:
        return self.region.territory.bounds if self.region else None

    def stop(self) -> None:
        """Run one more tick, which saves everything, and then be `stopped`."""
        self._stopping = True
        if self.phase is Phase.OPENING or self.paused_after is not None:
            self.phase = Phase.ENDED

    @property
    def paused_after(self) -> int | None:
        """The last tick, once a pause has taken effect."""
        return self.tick if self.phase is Phase.IDLE and self._last_tick else None

    def set_paused(self, paused: bool) -> None:
        self._pausing = paused
        if not (paused or self._stopping):
            self._last_tick = False
        if not paused and self.region:
            self._kept.clear()

    def check_against(self, code: GameCode | None) -> None:
        """Note in `misfit` whether `code` could take the last commit and each later one."""
        self._next_code, self.misfit = code, None
        self._check_commit()

    def switch_to(self, code: GameCode, first_tick: int) -> None:
        if self.phase is not Phase.ENDED:
            self.time_limit.reset(code.settings.handler_timeout)
            self._crash_marker.set_aside.clear()
            self._start(code, blake2b(self._nonce, digest_size=16).digest(), first_tick)

    def receive(self, sender: Address, message: Message, now: float) -> None:
        region = self.region
        if self.phase is Phase.ENDED:
            return
        if (self._pausing or self._first_tick) and isinstance(message, Inputs | BorderBatch):
            self._kept.append((sender, message))
        if region is None:
            if isinstance(message, Opened) and message.nonce == self._nonce:
                self._open(message, now)
            elif isinstance(message, Fenced) and message.epoch == 0:
                self.fenced, self.phase = message, Phase.ENDED
            return
        match message:
            case Committed(epoch=self.epoch, tick=self.tick) if self.phase is Phase.COMMITTING:
                self._note_answer(message, now)
                self._send_stamped(region.tell_neighbours(message))
                self.phase = Phase.BORDER
                patience = FIRST_BORDER_SECONDS if self._first_tick else 0.0
                self._due = now + max(patience, BORDER_TIMEOUT * self._settings.tick_seconds)
            case Committed(epoch=self.epoch, tick=self.tick) if self._asked_again == self.tick:
                region.inbox = message.mail
            case BorderBatch() | Handoffs() if message.code_version != self.code.version:
                pass
            case MailPosted(tick):
                self._mail_posted = max(self._mail_posted, tick)
            case Fenced(epoch=self.epoch) if message.tick in (None, self.tick):
                self.fenced, self.phase = message, Phase.ENDED
            case AskLoad(sample_size):
                version = region.territory.newest.version
                self.send(
                    sender,
                    load_of(
                        region.table, region.layers.on_plane(), version, self.stats, sample_size
                    ),
                )
            case AskProfile(nonce, seconds):
                self.stats.profile_for(math.ceil(seconds * self._settings.tick_rate))
                self.send(sender, Examined(nonce, totals_of(self.stats, self.epoch, now)))
            case AskDescription():
                rules, shared = self.code.rules, self._shares_description
                self.send(
                    sender, GameDescribed(rules.fingerprint, rules.packed_description, shared)
                )
            case _:
                region.receive(sender, message)

    def check_invariants(self) -> None:
        request = self._request
        if self.region and isinstance(request, Commit) and request.tick > self._checked_tick:
            self._checked_tick = request.tick
            self.region.check_invariants(request)

    def advance(self, now: float) -> float:
        region, took = self.region, 0.0
        if region and self.phase is Phase.BORDER:
            self._await_border(region, now)
        elif self.paused_after is not None:
            return math.inf
        elif region and self.phase is Phase.IDLE and now >= self._due:
            deadline = self._due + HANDOFF_TIMEOUT * self._settings.tick_seconds
            tick = max(self.tick + 1, self._first_tick or self._clock.tick_at(now))
            if now < deadline and region.exchange.awaits_handoffs(self.tick + 1):
                return deadline
            began = self.stats.stopwatch()
            self._start_tick(region, tick)
            took = self.stats.stopwatch() - began  # so that a slow tick's commit is not repeated
        if self.phase in (Phase.OPENING, Phase.COMMITTING) and now >= self._due:
            self._first_asked = min(self._first_asked, now)
            if region and isinstance(self._request, Commit):
                self._request.saw_loss = region.exchange.saw_loss
            self.send(STORE, self._request)
            self._due = now + took + self._retry_after
            self._retry_after = min(2 * self._retry_after, LAST_RETRY_SECONDS)
        if self.phase is Phase.IDLE and self._mail_posted == self.tick > self._asked_again:
            return self._ask_for_mail(now)
        return math.inf if self.phase is Phase.ENDED else self._due

    def _ask_for_mail(self, now: float) -> float:
        """Repeat the commit half way to the next tick, if the answer would be in time for that."""
        if now < (half_way := self._due - self._settings.tick_seconds / 2):
            return half_way
        round_trip = self._committed_at - self._first_asked
        if isinstance(self._request, Commit) and now + 1.5 * round_trip < self._due:
            self._request.slices = []  # they came with the first answer
            self.send(STORE, self._request)
        self._asked_again = self.tick
        return self._due

    def _open(self, opened: Opened, now: float) -> None:
        self._clock.observe(opened.world_time, self._first_asked, now)
        self.epoch = opened.epoch
        self._acknowledged = Acknowledged(self._nonce, opened.last_tick, opened.ids[1])
        settings, rules = self._settings, self.code.rules
        if self._first_tick:  # it comes straight after the old code's last, as a slow tick would
            opened = replace(opened, world_time=(self._first_tick - 0.5) * settings.tick_seconds)
        game = rules.game(settings)
        self._shares_description = game.share_description is True
        region = self._new_region(settings, game, rules.kinds, self.stats, opened)
        self.region, self.tick = region, region.time.tick
        self._end_tick(now)
        if self._first_tick:
            region.exchange.expect_neighbours()
        for sender, message in [*self._kept]:
            self.receive(sender, message, now)

    def _note_answer(self, committed: Committed, now: float) -> None:
        _, ids_end = committed.ids or (0, 0)
        self._acknowledged = Acknowledged(self._nonce, committed.tick, ids_end)
        stats, self._committed_at = self.stats, now
        stats.commit_duration.observe(now - self._first_asked)
        error = self._clock.error(committed.world_time, self._first_asked, now)
        stats.clock_skew = max(
            error, stats.clock_skew * (1 - self._settings.tick_seconds / SKEW_SECONDS)
        )
        self._clock.observe(committed.world_time, self._first_asked, now)

    def _start_tick(self, region: Region, tick: int) -> None:
        self.stats.skipped_ticks += tick - self.tick - 1
        self.tick, self._last_tick = tick, self._stopping or self._pausing
        only_loads = bool(self._first_tick)
        self._request = region.simulate(tick, last=self._last_tick, only_loads=only_loads)
        self._check_commit()
        self._request.acknowledged = self._acknowledged
        self._retry_after, self._first_asked = FIRST_RETRY_SECONDS, math.inf
        self.phase = Phase.COMMITTING

    def _check_commit(self) -> None:
        commit, code = self._request, self._next_code
        if code and self.region and isinstance(commit, Commit) and self.misfit is None:
            try:
                with self.time_limit.exempt():  # for `migrate`
                    try_commit(commit, self.region, code)
            except GameError as error:
                self.misfit = str(error)

    def _send_stamped(self, envelopes: list[Envelope]) -> None:
        for _, message in envelopes:
            if isinstance(message, BorderBatch | Handoffs):
                message.code_version = self.code.version
            elif isinstance(message, Frames):
                message.fingerprint = self.code.rules.fingerprint
        self._outbox += envelopes

    def _await_border(self, region: Region, now: float) -> None:
        late = region.exchange.awaited()
        if late and now < self._due:
            return
        for peer in late:
            peer.lagging = True
        self.stats.missed_deadlines += len(late)
        self.stats.border_wait.observe(now - self._committed_at)
        self._send_stamped(region.tell_clients())
        if not self.has_started:
            self.has_started, self._first_tick = True, 0
            self._kept.clear()
        self._end_tick(now)

    def _end_tick(self, now: float) -> None:
        self.phase = Phase.ENDED if self._last_tick and self._stopping else Phase.IDLE
        self._due = max(now, self._clock.start_of(self.tick + 1))
