"""From a player's hello to its welcome: the store's login, the game's verdict and the attach."""

from collections.abc import Callable
from typing import Protocol

from gateway import protocol
from gateway.sessions.admission import Admission
from gateway.sessions.deadlines import Deadlines
from gateway.sessions.session import NO_APPLICATION, Session, SessionState
from gateway.sessions.uplink import Uplink
from shard.machine import STORE, Address, Message, region_address
from shard.messages import play
from shard.messages.play import Ending
from shard.settings import WorldSettings

Answer = play.LoggedIn | play.LoginDenied | play.Occupied | play.Verdict


class Dismiss(Protocol):
    def __call__(self, session: Session, ending: Ending, now: float, reason: str = "") -> None: ...


class LoginFlow:
    """Each step is repeated until it is answered. A login that the store grants joins `players`."""

    def __init__(
        self,
        settings: WorldSettings,
        players: dict[int, Session],
        uplink: Uplink,
        send: Callable[[Address, Message], None],
        dismiss: Dismiss,
        retry_seconds: float,
    ) -> None:
        self._settings = settings
        self._players = players
        self._uplink = uplink
        self._send = send
        self._dismiss = dismiss
        self._asked: dict[bytes, Session] = {}
        self._retries: Deadlines[Session] = Deadlines(retry_seconds)

    def start(self, session: Session, admission: Admission, now: float) -> None:
        session.login, session.application = admission
        if session.login.resume is not None:
            session.inputs.start_anywhere()
        session.state = SessionState.LOGGING_IN
        self._asked[session.login.nonce] = session
        self._retries.start(session, now)
        self._send(STORE, session.login)

    def take(self, answer: Answer, now: float) -> None:
        if (session := self._asked.get(answer.nonce)) is None:
            return
        match answer:
            case play.LoggedIn():
                del self._asked[answer.nonce]
                self._logged_in(session, answer, now)
            case play.LoginDenied():
                self._dismiss(session, answer.ending, now)
            case play.Occupied():
                vet = play.Vet(answer.nonce, answer.entity, session.application)
                self._send(region_address(answer.region), vet)
            case play.Verdict():
                self._vetted(session, answer.refusal, now)

    def welcome(self, session: Session) -> None:
        session.state = SessionState.PLAYING
        session.application = NO_APPLICATION
        self._retries.cancel(session)
        if session.inputs.unapplied or session.inputs.acknowledged:
            self._uplink.run(session)
        world = self._settings
        figures = map(float, (world.tick_rate, world.width, world.height, world.grace))
        welcome = protocol.Welcome(session.entity, session.login.secret, *figures)
        session.send(protocol.encode(welcome))

    def cancel(self, session: Session) -> None:
        self._asked.pop(session.login.nonce, None)
        self._retries.cancel(session)

    def advance(self, now: float) -> float:
        for session in self._retries.expire(now):
            self._retries.start(session, now)
            if session.state is SessionState.LOGGING_IN:
                self._send(STORE, session.login)
            else:
                self._uplink.attach(session)
        return self._retries.earliest()

    def _vetted(self, session: Session, refusal: str | None, now: float) -> None:
        if session.application.admitted:
            return
        if refusal is None:
            session.login.unvetted, session.application.admitted = False, True
            self._send(STORE, session.login)
        else:
            self._dismiss(session, Ending.REFUSED, now, refusal)

    def _logged_in(self, session: Session, answer: play.LoggedIn, now: float) -> None:
        if rival := self._players.get(answer.entity):
            ending = Ending.SUPERSEDED if rival.number == answer.session else Ending.REPLACED
            if rival.ticket > answer.ticket:
                self._dismiss(session, ending, now)
                return
            self._dismiss(rival, ending, now)
        session.entity, session.number = answer.entity, answer.session
        session.ticket, session.region = answer.ticket, answer.region
        session.state = SessionState.ATTACHING
        session.heard_at = now
        self._players[session.entity] = session
        self._retries.start(session, now)
        self._uplink.attach(session)
