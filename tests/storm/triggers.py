"""Injects a fault at a chosen step of a tick in which a chosen event happens."""

from dataclasses import dataclass, field

from shard.machine import Role
from shard.messages.border import BorderBatch, Handoffs
from shard.messages.players import Frames, Inputs, LoggedIn
from shard.messages.storage import Commit, Committed, Purpose

STEPS = [
    "before the commit",
    "before the commit's answer",
    "before the border batches",
    "between the border batches",
    "before the handoffs",
    "between the handoffs",
    "between the handoffs and the frames",
    "before the frames",
    "between the frames",
]
EVENTS = ["handoff", "adoption", "trade", "login", "tick"]

_TRADING = Purpose.REQUEST, Purpose.REPLY


@dataclass
class _Tick:
    number: int = -1
    events: set[str] = field(default_factory=set)
    sent: set[type] = field(default_factory=set)
    attaching: bool = False
    """A login waits for the next tick."""


class Triggers:
    def __init__(self, storm):
        self._storm = storm
        self._armed = []
        self._named = {}
        self._ticks = {}

    def arm(self, step, event, inject):
        self._armed.append((step, "handoff" if "handoffs" in step else event, inject))

    def arm_named(self, which, inject):
        self._named[which] = inject

    def clear(self):
        self._armed.clear()
        self._named.clear()

    def sending(self, process, message):
        if isinstance(message, Committed):
            self.fire(process, "commit", "store before it answers a commit")
        elif isinstance(message, LoggedIn):
            self.fire(process, "login", "store before it answers a login")
        elif process.address.role is Role.REGION:
            tick = self._ticks.setdefault(process, _Tick())
            if isinstance(message, Commit) and message.tick != tick.number:
                events = _events_in(process.address.number, message, tick.attaching)
                tick = self._ticks[process] = _Tick(message.tick, events)
            self._reach(process, _step_before(message, tick.sent))
            tick.sent.add(type(message))

    def receiving(self, process, message):
        tick = self._ticks.get(process)
        if isinstance(message, LoggedIn):
            self.fire(process, "welcome", "gateway in the middle of a login")
        elif tick and isinstance(message, Inputs):
            tick.attaching |= any(attach.details.name for attach in message.attaches)
        elif tick and isinstance(message, Committed) and message.tick == tick.number:
            step = "before the commit's answer" if tick.sent == {Commit} else None
            self._reach(process, step)

    def fire(self, process, which, name):
        """Inject the fault that `arm_named` has armed under `which`, if there is one."""
        if inject := self._named.pop(which, None):
            self._storm.count(f"{inject.__name__} of the {name}")
            inject(self._storm, process)

    def _reach(self, process, step):
        for trigger in self._armed:
            armed_step, event, inject = trigger
            if armed_step == step and event in self._ticks[process].events:
                if self._storm.network.processes.get(process.address) is process:
                    self._armed.remove(trigger)
                    self._storm.count(
                        f"{inject.__name__} {step}", f"tick {self._ticks[process].number}"
                    )
                    self._storm.count(f"{inject.__name__} amid any {event}")
                    inject(self._storm, process)
                return


def _events_in(region, commit, attaching):
    happens = {
        "handoff": any(record.owner not in (region, None) for record in commit.records),
        "adoption": commit.adopted,
        "trade": any(mail.purpose in _TRADING for mail in commit.sent),
        "login": attaching and commit.records,
        "tick": True,
    }
    return {event for event in EVENTS if happens[event]}


def _step_before(message, sent):
    again = type(message) in sent
    match message:
        case Commit() if not again:
            return "before the commit"
        case BorderBatch():
            return "between the border batches" if again else "before the border batches"
        case Handoffs():
            return "between the handoffs" if again else "before the handoffs"
        case Frames() if again:
            return "between the frames"
        case Frames():
            return (
                "between the handoffs and the frames" if Handoffs in sent else "before the frames"
            )
    return None
