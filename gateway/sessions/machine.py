"""The gateway's state machine. It takes each connection through hello, login, play and goodbye."""

from collections.abc import Callable

from gateway.protocol import Code, ProtocolError, decode_client_message, encode, messages, printable
from gateway.protocol.limits import HELLO_SECONDS
from gateway.sessions.admission import HelloAuthenticator, Policy
from gateway.sessions.affinity import Affinity
from gateway.sessions.channels import GatewayChannels
from gateway.sessions.deadlines import Deadlines
from gateway.sessions.descriptions import Descriptions
from gateway.sessions.evacuation import Evacuation
from gateway.sessions.inspectors import Inspectors
from gateway.sessions.key_waits import KeyReader, KeyWaits
from gateway.sessions.locator import PlayerLocator
from gateway.sessions.logins import WELCOME_SECONDS, LoginFlow
from gateway.sessions.region_sender import RegionSender
from gateway.sessions.relay import Relay, with_unrun_calls_refused
from gateway.sessions.round_trips import RoundTripMeter
from gateway.sessions.session import ClientLink, Session, SessionState
from gateway.sessions.stats import Stats
from gateway.sessions.throttle import Throttle
from gateway.sessions.tokens import UnknownKey
from shard.machine import Address, Machine, Message
from shard.messages import players
from shard.messages.calls import FoundPlayers
from shard.messages.channels import Published
from shard.messages.map_changes import CurrentMap
from shard.messages.operation import Evacuate, GatewayShares
from shard.messages.players import Ending
from shard.messages.survey import AreaReport, EntityReport, StoredFacts, Surveyed
from shard.settings import WorldSettings

PAUSE_SECONDS = 10.0
"""How long a client may leave its buffer full."""

_REASONS = {
    Ending.REPLACED: "this account has logged in somewhere else",
    Ending.SUPERSEDED: "this session was resumed on another connection",
    Ending.EXPIRED: "the session has ended; log in again",
    Ending.REFUSED: "the game did not admit this login",
    Ending.KICKED: "the world has ended this session",
}


class Sessions(Machine):
    """All clients of one gateway.

    A transport calls `open`, `read`, `pause`, `drained`, `refuse` and `closed`, and then has the
    driver call `advance`. Each of them ignores a link that has ended.
    """

    def __init__(
        self,
        settings: WorldSettings,
        random_bytes: Callable[[int], bytes],
        policy: Policy | None = None,
        keys: KeyReader | None = None,
    ) -> None:
        """Without `keys`, tokens are checked against the keys that `policy` has."""
        super().__init__()
        self.stats = Stats()
        self.on_refusal: Callable[[ClientLink, Code], None] = lambda link, code: None
        self._shut = False
        self._development: messages.Development | None = None
        self.policy = policy or Policy()
        verifier = None if keys is None else keys.verifier
        self._authenticator = HelloAuthenticator(self.policy, random_bytes, verifier)
        self._key_waits = KeyWaits(keys)
        self._inspectors = Inspectors(settings, self.send, random_bytes)
        self._descriptions = Descriptions(
            self.send, self._inspectors.regions, world_is_local=settings.local
        )
        self._sessions: dict[ClientLink, Session] = {}
        self._players: dict[int, Session] = {}
        self._batches: list[tuple[Address, players.Frames]] = []
        """The frames that have come since the last `advance`."""
        self._regions = RegionSender(settings, self.send, self.stats)
        self._channels = GatewayChannels(settings, self.stats)
        self._relay = Relay(
            settings, self._players, self._regions, self._channels, self.stats, self._welcome
        )

        retry = max(0.25, 4 * settings.tick_seconds)
        self._logins = LoginFlow(
            settings, self._players, self._regions, self.send, self._dismiss, self.stats, retry
        )
        self._locator = PlayerLocator(self._players, self._regions, self.send, retry)
        self._round_trips = RoundTripMeter(self._regions)
        self._evacuation = Evacuation()
        self._affinity = Affinity(self._players, self.send)

        self._hellos: Deadlines[Session] = Deadlines(HELLO_SECONDS)
        self._pauses: Deadlines[Session] = Deadlines(PAUSE_SECONDS)
        self._throttled: Deadlines[Session] = Deadlines(settings.tick_seconds)
        self._timers = (self._hellos, self._pauses, self._throttled)

    @property
    def accepting(self) -> bool:
        """False during an evacuation, and after `shut_down`."""
        return not (self._shut or self._evacuation.under_way)

    def open(self, link: ClientLink, now: float, *, local: bool = True) -> None:
        """A `local` link is from this machine's own user, and not through a proxy."""
        throttle = Throttle(self.policy.messages_per_second, now)
        session = self._sessions[link] = Session(link, link.send, local, throttle)
        self.stats.connections += 1
        if self.accepting:
            self._hellos.start(session, now)
        else:
            self._end_for_shutdown(session, now)

    def read(self, link: ClientLink, data: bytes, now: float) -> bool:
        """Take one whole message from a client. Return whether `advance` has to be called for it.

        It need not be for an input that joins others, since their sending is scheduled already.
        """
        if session := self._sessions.get(link):
            try:
                if session.throttle.passes(data, now):
                    return self._handle(session, data, now)
                if session not in self._throttled.running:
                    self._throttled.start(session, now)
            except ProtocolError as error:
                self._refuse(session, error.code, error.reason, now)
        return True

    def refuse(self, link: ClientLink, code: Code, reason: str, now: float) -> None:
        """End a connection for a fault that its transport found."""
        if session := self._sessions.get(link):
            self._refuse(session, code, reason, now)

    def pause(self, link: ClientLink, now: float) -> None:
        """The link's buffer is full: drop its frames until it has `drained`, or close it."""
        if (session := self._sessions.get(link)) and not session.paused:
            session.paused = True
            self._pauses.start(session, now)

    def drained(self, link: ClientLink, now: float) -> None:
        if (session := self._sessions.get(link)) and session.paused:
            session.paused = False
            session.heard_at = now
            self._pauses.cancel(session)
            self._inspectors.flush(session)
            if session.missed >= 0:
                self._relay.resync(session)

    def closed(self, link: ClientLink, now: float) -> None:
        """The connection is gone. Its player stays on the map for the grace period."""
        if session := self._sessions.get(link):
            self._remove(session, now)

    def shut_down(self, now: float) -> None:
        """Close every connection and take no more. The detaches are in the outbox on return."""
        self._shut = True
        for session in list(self._sessions.values()):
            self._end_for_shutdown(session, now)
        self._regions.flush(now)

    def announce_development(self, mistake: str | None) -> None:
        """Tell every client, now and after its hello, that this is a world in development."""
        self._development = messages.Development(mistake)
        for session in list(self._sessions.values()):
            self._send_development(session)

    def _send_development(self, session: Session) -> None:
        if self._development and session.version > 1:  # a mistake may quote the game's code
            session.send(encode(self._development if session.local else messages.Development(None)))

    def receive(self, sender: Address, message: Message, now: float) -> None:
        match message:
            case players.Frames():
                self._locator.heard_from(sender.number)
                self._batches.append((sender, message))
            case (
                players.LoggedIn() | players.LoginDenied() | players.Occupied() | players.Verdict()
            ):
                self._logins.take(message, now)
            case Published():
                self._channels.take(sender.number, message)
            case players.Located():
                for found in message.players:
                    self._located(found, now)
            case players.GameDescribed():
                self.stats.descriptions += self._descriptions.take(message, now)
            case CurrentMap():
                self._inspectors.take_map(message)
            case Surveyed():
                self._inspectors.take_survey(sender.number, message.survey)
            case AreaReport() | EntityReport() | StoredFacts() | FoundPlayers():
                self._inspectors.requests.take_answer(sender, message, now)
            case GatewayShares():
                self.stats.affinity_redirects += self._affinity.take(message, now)
            case Evacuate():
                self._evacuation.order(message.urls, self._players.values(), now)
                for session in list(self._inspectors):
                    self._end_for_shutdown(session, now)

    def advance(self, now: float) -> float:
        if self._batches:
            self._deliver(now)
        self._expire(now)
        if self._key_waits.waiting:
            self._retry_hellos(now)
        logins, redirects = (self._key_waits, self._logins), (self._evacuation, self._affinity)
        questions = self._inspectors, self._descriptions
        parts = *logins, *questions, *redirects, self._locator, self._round_trips, self._relay
        # The region sender is last, to send what the others have just queued.
        due = min(*[part.advance(now) for part in parts], self._regions.advance(now))
        return min(due, *[timer.earliest() for timer in self._timers])

    def check_invariants(self) -> None:
        by_state: dict[SessionState, set[Session]] = {state: set() for state in SessionState}
        for link, session in self._sessions.items():
            by_state[session.state].add(session)
            assert session.send == link.send, "a session does not write to its link"
            assert session.paused == (session in self._pauses.running), "pause timers differ"
            assert bool(session.throttle.waiting) == (session in self._throttled.running)
            session.inputs.check_invariants()
        opened, held, logging_in, attaching, playing, inspecting, ended = by_state.values()
        players = attaching | playing
        assert not ended, "an ended session is kept"
        assert (self.stats.connections, self.stats.clients) == (len(self._sessions), len(playing))
        assert len(self._players) == len(players), "the players and the sessions differ"
        assert all(self._players.get(s.entity) is s for s in players), "a player is misfiled"
        assert set(self._inspectors) == inspecting, "the inspectors and the sessions differ"
        assert self._descriptions.waiting.keys() <= {*self._sessions.values()}, "an ask is kept"
        assert self._hellos.running == opened, "hello timers differ"
        assert self._key_waits.waiting.keys() == held, "the hellos that wait for keys differ"
        self._logins.check_invariants(logging_in, attaching)
        self._regions.check_invariants(players, playing)
        self._relay.check_invariants()
        self._round_trips.check_invariants(playing)
        self._channels.check_invariants(players)

    def _deliver(self, now: float) -> None:
        senders, batches = zip(*self._batches, strict=True)
        self._batches = []
        self._relay.deliver(batches, now, behind=len(set(senders)) < len(senders))
        for dismissal in (dismissal for batch in batches for dismissal in batch.dismissals):
            if session := self._player_with(dismissal.entity, dismissal.ticket):
                if dismissal.last_frame and session.state is SessionState.PLAYING:
                    unapplied = session.inputs.unapplied
                    session.send(with_unrun_calls_refused(dismissal.last_frame, unapplied))
                self._dismiss(session, dismissal.ending, now, dismissal.reason)

    def _handle(self, session: Session, data: bytes, now: float) -> bool:
        message = decode_client_message(data)
        if session.state is SessionState.OPEN:
            if not isinstance(message, messages.Hello):
                raise ProtocolError("the first message must be a hello")
            session.version = message.version
            self._send_development(session)
            if session.state is not SessionState.OPEN:  # its link has closed
                return True
            try:
                self._log_in(session, message.greeting, now)
            except UnknownKey as error:
                self._key_waits.hold(session, message.greeting, error)
                session.state = SessionState.AWAITING_KEYS
        elif isinstance(message, messages.Ping):
            if not session.paused:
                session.send(encode(messages.Pong(message.number)))
        elif isinstance(message, messages.Bye):
            self._end(session, Code.LOGGED_OUT, "logged out", now)
        elif isinstance(message, messages.Hello):
            raise ProtocolError("a connection has only one hello")
        elif isinstance(message, messages.Pong):
            self._round_trips.take_pong(session, message.number, now)
        elif isinstance(message, messages.Describe):
            self._descriptions.waiting[session] = None
        elif isinstance(message, messages.InspectorRequest):
            if session.state is not SessionState.INSPECTING:
                raise ProtocolError("only an inspector may look, follow or find")
            self._inspectors.requests.take_request(session, message, now)
        else:
            if session.state is SessionState.INSPECTING:
                raise ProtocolError("an inspector has no player to give input to")
            is_first = not self._regions.has_inputs
            if isinstance(message, messages.SteerMessage):
                self._regions.take_steps(session, message)
            else:
                self._regions.take_input(session, message, now)
            return is_first
        return True

    def _log_in(self, session: Session, greeting: messages.Greeting, now: float) -> None:
        self._hellos.cancel(session)
        if not self.accepting:
            self._end_for_shutdown(session, now)
        elif greeting.inspect:
            seconds = self._authenticator.admit_inspector(greeting, local=session.local)
            session.state = SessionState.INSPECTING
            self.stats.inspectors += 1
            self._inspectors.add(session, now + seconds)
        else:
            admission = self._authenticator.admit_player(greeting, local=session.local)
            self._logins.start(session, admission, now)

    def _retry_hellos(self, now: float) -> None:
        for session, greeting in self._key_waits.release():
            try:
                self._log_in(session, greeting, now)
            except ProtocolError as error:
                refusal = self._key_waits.refusal(error)
                self._refuse(session, refusal.code, refusal.reason, now)

    def _welcome(self, session: Session) -> None:
        self.stats.clients += 1
        self._round_trips.add(session)
        self._logins.welcome(session)

    def _release_throttled(self, session: Session, now: float) -> None:
        try:
            while session.state is not SessionState.ENDED:
                if (data := session.throttle.release(now)) is None:
                    if session.throttle.waiting:
                        self._throttled.start(session, now)
                    return
                self._handle(session, data, now)
        except ProtocolError as error:
            self._refuse(session, error.code, error.reason, now)

    def _expire(self, now: float) -> None:
        for session in self._throttled.expire(now):
            self._release_throttled(session, now)
        for session in self._hellos.expire(now):
            self._refuse(session, Code.TIMEOUT, f"no hello within {HELLO_SECONDS:g} s", now)
        for session in self._logins.overdue.expire(now):
            reason = f"the world did not answer within {WELCOME_SECONDS:g} s; try again"
            self._end(session, Code.UNAVAILABLE, reason, now)
        for session in self._pauses.expire(now):
            self._refuse(session, Code.TOO_SLOW, f"frames unread for {PAUSE_SECONDS:g} s", now)
        for session in self._inspectors.expired(now):
            self._refuse(session, Code.UNAUTHORIZED, "the token has expired", now)

    def _located(self, found: players.PlayerLocation, now: float) -> None:
        session = self._player_with(found.entity, found.ticket)
        if session is None:
            return
        if found.ending is not None:
            self._dismiss(session, found.ending, now)
        elif found.region is not None and self._locator.is_silent(session, now):
            self._relay.set_region(session, found.region)
            self._regions.queue_attach(session)  # which costs nothing if the region is only late

    def _player_with(self, entity: int, ticket: int) -> Session | None:
        session = self._players.get(entity)
        return session if session is not None and session.ticket == ticket else None

    def _dismiss(self, session: Session, ending: Ending, now: float, reason: str = "") -> None:
        end = self._refuse if ending is Ending.REFUSED else self._end
        end(session, Code(ending.value), printable(reason) or _REASONS[ending], now)

    def _end_for_shutdown(self, session: Session, now: float) -> None:
        self._end(session, Code.SHUTTING_DOWN, "the gateway is shutting down", now)

    def _refuse(self, session: Session, code: Code, reason: str, now: float) -> None:
        self.stats.refusals += 1
        self.on_refusal(session.link, code)
        self._end(session, code, reason, now)

    def _end(self, session: Session, code: Code, reason: str, now: float) -> None:
        self._remove(session, now, logout=code is Code.LOGGED_OUT)
        self.stats.goodbyes[code.value] += 1
        session.send(encode(messages.Goodbye(code.value, reason)))
        session.link.close()

    def _remove(self, session: Session, now: float, *, logout: bool = False) -> None:
        state, session.state = session.state, SessionState.ENDED
        if state is SessionState.ENDED:
            return
        del self._sessions[session.link]
        self._descriptions.waiting.pop(session, None)
        self.stats.connections -= 1
        self.stats.clients -= state is SessionState.PLAYING
        for timer in self._timers:
            timer.cancel(session)
        if state is SessionState.AWAITING_KEYS:
            self._key_waits.waiting.pop(session, None)
        elif state is SessionState.LOGGING_IN:
            self._logins.cancel(session)
        elif state is SessionState.INSPECTING:
            self.stats.inspectors -= 1
            self._inspectors.remove(session)
        elif state is not SessionState.OPEN:
            self._logins.cancel(session)
            del self._players[session.entity]
            self._round_trips.remove(session)
            self._relay.drop_early(session)
            self._channels.subscribe(session, {})
            self._regions.detach(session, now, logout=logout)
