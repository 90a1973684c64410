"""Logins that the store has granted and the game has yet to admit.

The store hands a player to a region as soon as it logs in, but only the gateway's attach carries
what `admit` needs. Until then the player is kept here and is no resident, so nothing can run it or
see it. If the login fails, it goes back to the store exactly as it came.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from operator import methodcaller
from typing import TypeVar
from zlib import crc32

from shard.entities.population import Population
from shard.entities.resident import Resident
from shard.game import Game, Login, Player, Refused
from shard.game.values import pack, unpack
from shard.machine import Address, Envelope
from shard.messages.play import Application, Verdict, Vet
from shard.messages.storage import Record
from shard.play.crash_marker import SET_ASIDE, Cause
from shard.play.handler_runner import HandlerFailed, HandlerRunner, reason_of

T = TypeVar("T")

LOGIN_SECONDS = 10.0
"""How long a player who has logged in at the store waits here for its gateway, at the least."""

VERDICT_SECONDS = 30.0
"""How long a verdict is remembered, which is as long as a gateway may ask for it again."""


@dataclass(slots=True)
class _Pending:
    record: Record
    player: Resident | None
    """None for a new account."""
    deadline: float


class PendingLogins:
    def __init__(self, runner: HandlerRunner, population: Population) -> None:
        self._runner = runner
        self._population = population
        self._pending: dict[int, _Pending] = {}
        """By entity, and in the order of their deadlines."""
        self._unvetted: dict[bytes, tuple[Address, Vet]] = {}
        self._vetted: dict[bytes, tuple[Verdict, float]] = {}
        """By nonce, oldest first: each verdict and when it was reached."""
        self._verdicts: list[Envelope] = []

    def expect(self, record: Record, player: Resident | None = None) -> None:
        deadline = self._population.moment.now + LOGIN_SECONDS
        self._pending[record.id] = _Pending(record, player, deadline)

    def is_pending(self, entity: int) -> bool:
        return entity in self._pending

    def is_newest(self, entity: int, session: int) -> bool:
        """Take note of a session of a pending player, and return whether no later one is known."""
        record = self._pending[entity].record
        record.session = max(record.session, session)
        return record.session == session

    def let_in(self, entity: int, application: Application) -> str | None:
        """Make a pending player a resident, or turn it away and return the reason."""
        record, player = self._pending[entity].record, self._pending[entity].player
        if player is None:
            refusal = self._create(record, application)
        elif (refusal := self.objection(entity, application)) is None:
            self._runner.restore(player, announced=False)
        if refusal is None:
            del self._pending[entity]
        else:
            self.turn_away(entity)
        return refusal

    def turn_away(self, entity: int) -> None:
        record = self._pending.pop(entity).record
        record.owner = None
        self._population.journal.gave_up(record)

    def resume_after(self, pause: float) -> None:
        for pending in self._pending.values():
            pending.deadline += pause

    def end_tick(self) -> None:
        """Turn away those whose gateway has not come, and have the others' mail held."""
        now = self._population.moment.now
        for late in list(takewhile(lambda p: p.deadline <= now, self._pending.values())):
            self.turn_away(late.record.id)
        self._population.journal.commit.hold_mail_for = list(self._pending)

    def vet(self, gateway: Address, vet: Vet) -> None:
        """Ask the game about a login that would replace another."""
        self._unvetted[vet.nonce] = gateway, vet

    def reach_verdicts(self) -> None:
        """A gateway asks until it has an answer, and `admit` runs for the first time only."""
        now, vetted = self._population.moment.now, self._vetted
        for old, _ in list(takewhile(lambda v: v[1] < now - VERDICT_SECONDS, vetted.values())):
            del vetted[old.nonce]
        for nonce, (gateway, vet) in self._unvetted.items():
            if nonce not in vetted:
                vetted[nonce] = Verdict(nonce, self.objection(vet.entity, vet.application)), now
            self._verdicts.append(Envelope(gateway, vetted[nonce][0]))
        self._unvetted.clear()

    def take_verdicts(self) -> list[Envelope]:
        taken, self._verdicts = self._verdicts, []
        return taken

    def objection(self, entity: int, application: Application) -> str | None:
        """Why the game refuses this login, if it does."""
        try:
            if not application.admitted:
                admit = methodcaller("admit", _login_of(application))
                self._try(application, partial(self._runner.run_game, admit, entity))
        except (Refused, HandlerFailed) as error:
            return reason_of(error) or "the game could not admit the player"
        return None

    def _create(self, record: Record, application: Application) -> str | None:
        """Ask the game for a new account's entity. Return why it refuses, if it does."""

        def make(game: Game) -> Player:
            login = _login_of(application)
            if not application.admitted:
                game.admit(login)
            return game.new_player(login)

        try:
            player = self._try(application, partial(self._runner.new_player, record.id, make))
        except (Refused, HandlerFailed) as error:
            return reason_of(error) or "the game could not create the player"
        player.hop, player.newest_session = record.hop, record.session
        return None

    def _try(self, application: Application, code: Callable[[], T]) -> T:
        crash_marker = self._runner.crash_marker
        try:
            if not crash_marker.enter(
                Cause.LOGIN, 0, crc32(application.name.encode() + application.options)
            ):
                raise Refused(SET_ASIDE)
            result = code()
        except (Refused, HandlerFailed):
            crash_marker.leave()
            raise
        crash_marker.leave()
        return result


def _login_of(application: Application) -> Login:
    guest, claims = application.claims is None, unpack(application.claims or pack({}))
    return Login(application.name, unpack(application.options), guest, claims)
