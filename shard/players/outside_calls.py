"""Calls from outside the world: passes new ones to the store, and runs them on logged-out players.

Such a player is adopted for the delivery and exported again before the region places anything. So
it gets no row, nobody sees it, and none of its hooks or timers runs.
"""

from collections.abc import Callable
from dataclasses import dataclass

from shard.entities.next_commit import NextCommit
from shard.entities.parts import Adoption
from shard.entities.population import Population
from shard.game.api_base import address_of, named_at
from shard.game.context import ShardContext
from shard.messages.storage import INSTANCES_OF, Call, Mail, unless_held
from shard.players.logins import PendingLogins
from shard.schema.errors import GameError
from shard.schema.kinds import Kinds

MAX_WAITING = 1000
"""New calls for one commit. Their senders repeat any more."""


@dataclass
class OutsideCalls:
    _population: Population
    _logins: PendingLogins
    _kinds: Kinds
    _context: ShardContext
    _next_commit: NextCommit

    def submit(self, call: Call) -> None:
        """The store decides whether it is new. One that cannot be sent gets its receipt too."""
        calls, mail = self._next_commit.draft.calls, call.mail
        if len(calls) < MAX_WAITING:
            if mail.name and (named := named_at(mail.name)).kind:
                call.mail = self._to_service(mail, named.kind, named.name)
            calls.append(call)

    def deliver(self, inbox: list[Mail], deliver: Callable[[list[Mail]], None]) -> None:
        """Have `deliver` run the inbox, with the logged-out players that calls need at hand."""
        targets = dict.fromkeys(mail.target for mail in inbox if mail.call)
        players = {player.id: player for player in filter(None, map(self._logins.player, targets))}
        if players:
            inbox = [*filter(unless_held(players, inbox), inbox)]
            players = {
                mail.target: players[mail.target] for mail in inbox if mail.target in players
            }
        hooks = [player.pending_hooks for player in players.values()]
        for player in players.values():
            self._logins.take(player.id)
            self._population.adopt(player, Adoption())
            player.pending_hooks = ()
        self._context.logged_out = players
        deliver(inbox)
        self._context.logged_out = ()
        for player, pending_hooks in zip(players.values(), hooks, strict=True):
            if player.id in self._population.entities:
                # With no session, the store hands it straight back if a login is under way.
                player.pending_hooks, player.newest_session = pending_hooks, 0
                self._population.export(player, None)

    def _to_service(self, mail: Mail, class_name: str, name: str) -> Mail:
        try:
            of_map = self._kinds.instances.get(class_name[1:])
            is_instance = class_name.startswith(INSTANCES_OF)  # as `Instance.named` gives it
            kind = of_map if is_instance else self._kinds.named(class_name)
        except GameError:
            kind = None
        if kind is None or not kind.is_service:
            return mail.turned_back(f"the game has no service class {class_name!r}")
        try:
            kind.external(mail.handler)  # so that a mistake creates no service
            named = kind.cls.named(name)
            self._context.expect_service(named.kind, named.name)
        except (LookupError, ValueError) as error:
            return mail.turned_back(str(error))
        mail.name = address_of(named)
        return mail
