"""From a player's hello to its welcome: the store's login, the game's verdict and the attach."""

from collections.abc import Callable

from gateway.protocol import encode
from gateway.protocol.messages import Welcome
from gateway.sessions.admission import Admission
from gateway.sessions.deadlines import Deadlines
from gateway.sessions.region_sender import RegionSender
from gateway.sessions.session import Session, SessionState
from shard.machine import STORE, Address, Message, region_address
from shard.messages import players
from shard.messages.players import Ending
from shard.settings import WorldSettings

_NO_APPLICATION = players.LoginDetails()

LoginAnswer = players.LoggedIn | players.LoginDenied | players.Occupied | players.Verdict


class LoginFlow:
    """Each step is repeated until it is answered. A login that the store grants joins `players`."""

    def __init__(
        self,
        settings: WorldSettings,
        players: dict[int, Session],
        regions: RegionSender,
        send: Callable[[Address, Message], None],
        dismiss: Callable[[Session, Ending, float, str], None],
        retry_seconds: float,
    ) -> None:
        self._settings = settings
        self._players = players
        self._regions = regions
        self._send = send
        self._dismiss = dismiss
        self._by_nonce: dict[bytes, Session] = {}
        self._retries: Deadlines[Session] = Deadlines(retry_seconds)

    def start(self, session: Session, admission: Admission, now: float) -> None:
        session.login, session.details = admission
        if session.login.resume is not None:
            session.inputs.start_anywhere()
        session.state = SessionState.LOGGING_IN
        self._by_nonce[session.login.nonce] = session
        self._retries.start(session, now)
        self._send(STORE, session.login)

    def take(self, answer: LoginAnswer, now: float) -> None:
        if (session := self._by_nonce.get(answer.nonce)) is None:
            return
        match answer:
            case players.LoggedIn():
                del self._by_nonce[answer.nonce]
                self._logged_in(session, answer, now)
            case players.LoginDenied():
                self._dismiss(session, answer.ending, now, "")
            case players.Occupied():
                check = players.CheckLogin(answer.nonce, answer.entity, session.details)
                self._send(region_address(answer.region), check)
            case players.Verdict():
                self._vetted(session, answer.refusal, now)

    def welcome(self, session: Session) -> None:
        session.state = SessionState.PLAYING
        session.details = _NO_APPLICATION
        self._retries.cancel(session)
        if session.inputs.unapplied or session.inputs.acknowledged:
            self._regions.queue_inputs(session)
        world = self._settings
        figures = map(float, (world.tick_rate, world.width, world.height, world.grace))
        welcome = Welcome(session.entity, session.login.secret, *figures)
        session.send(encode(welcome))

    def cancel(self, session: Session) -> None:
        self._by_nonce.pop(session.login.nonce, None)
        self._retries.cancel(session)

    def advance(self, now: float) -> float:
        for session in self._retries.expire(now):
            self._retries.start(session, now)
            if session.state is SessionState.LOGGING_IN:
                self._send(STORE, session.login)
            else:
                self._regions.queue_attach(session)
        return self._retries.earliest()

    def check_invariants(self, logging_in: set[Session], attaching: set[Session]) -> None:
        assert self._by_nonce == {s.login.nonce: s for s in logging_in}, "logins by nonce differ"
        assert self._retries.running == logging_in | attaching, "login retries differ"

    def _vetted(self, session: Session, refusal: str | None, now: float) -> None:
        if session.details.admitted:
            return
        if refusal is None:
            session.login.unchecked, session.details.admitted = False, True
            self._send(STORE, session.login)
        else:
            self._dismiss(session, Ending.REFUSED, now, refusal)

    def _logged_in(self, session: Session, answer: players.LoggedIn, now: float) -> None:
        if existing := self._players.get(answer.entity):
            ending = Ending.SUPERSEDED if existing.number == answer.session else Ending.REPLACED
            if existing.ticket > answer.ticket:
                self._dismiss(session, ending, now, "")
                return
            self._dismiss(existing, ending, now, "")
        session.entity, session.number = answer.entity, answer.session
        session.ticket, session.region = answer.ticket, answer.region
        session.state = SessionState.ATTACHING
        session.heard_at = now
        self._players[session.entity] = session
        self._retries.start(session, now)
        self._regions.queue_attach(session)
