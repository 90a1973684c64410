"""Messages between the coordinator and the other processes, which are called *members*."""

from enum import IntEnum

import msgspec

from shard.machine import STORE, Address, Message, Role
from shard.region_map import Rect
from shard.runtime.crash_marker import CodeRun

HEARTBEAT_SECONDS = 0.25

COULD_NOT_START = "it could not start: "
"""The prefix of a failure's cause when the process did not crash but failed to start."""

HAS_TASKS = "has_tasks"
"""Among a region's stats. The coordinator loads no game code, so it learns this from them."""


def needs_no_spare(member: Address) -> bool:
    """A worker or a further writer: no tick waits while it starts. It reserves no CPU either, so a
    cluster that has room for the regions has it for these."""
    return member.role is Role.WORKER or (member.role is Role.STORE and member != STORE)


def writer_place(member: int, writers: int) -> int:
    """Which of so many writers the region or gateway with this number uses.

    It is the sum of the number's digits in that base. The last digit alone would leave half of the
    writers idle once every other region has retired.
    """
    digits = 0
    while member and writers > 1:
        member, digit = divmod(member, writers)
        digits += digit
    return digits % writers


class Process(msgspec.Struct, frozen=True, array_like=True):
    """The process that holds an address, and how to reach it."""

    term: float
    """The number that the coordinator started it under. The highest term holds the address."""
    node: str
    pid: int
    endpoint: str
    """Where its links listen."""
    metrics: str
    """The host and port that Prometheus scrapes."""
    node_id: str = ""


class DeployStep(IntEnum):
    CHECK = 1
    """Load the new code, and check each commit against it."""
    PAUSE = 2
    RUN = 3
    """The deploy is over, whether or not the version has changed."""


class CodeOrder(msgspec.Struct, frozen=True, array_like=True):
    """What the regions and the workers are to do. The highest `deploy` and `step` counts."""

    version: str = ""
    """The code to run."""
    deploy: tuple[float, int] = (0.0, 0)
    """When the coordinator started, and how many deploys it has begun."""
    step: DeployStep = DeployStep.RUN
    next_version: str = ""
    first_tick: int = 0
    """With which the regions start `version`, or 0 to go by the clock."""


class CodeReport(msgspec.Struct, frozen=True, array_like=True):
    """How far a member is with the last order that it took."""

    deploy: tuple[float, int] = (0.0, 0)
    done: DeployStep | None = None
    last_tick: int = 0
    """If it has paused."""
    problem: str | None = None
    """Why it cannot take the new code."""


class Report(msgspec.Struct, array_like=True):
    """What a member says of itself."""

    ready: bool = False
    stats: dict[str, int | float] = {}
    bounds: Rect | None = None
    """Only a region has bounds."""
    trouble: str | None = None
    """Why a writer cannot answer commits, or else logins. For a region: why it is overloaded."""
    backlog: dict[str, int] = {}
    """From the first worker: by function, the tasks that have not ended."""
    instances: list[tuple[str, str, int]] = []
    """The map, the name and the number of entities of each that a region has open."""
    code: CodeReport | None = None


class Heartbeat(Message):
    process: Process
    report: Report
    version: tuple[float, int]
    """The version of the last directory that the member took."""
    world_started: bool


class Busy(Message):
    """In place of a heartbeat, from a member that is making progress with a long piece of work."""

    term: float


class Directory(Message):
    """Every member's endpoint. It answers the heartbeat of a member that is new or far behind."""

    version: tuple[float, int]
    """When this coordinator started, and how many changes it has made."""
    world_started: bool
    """Every member has been ready at once. It stays true when one dies."""
    endpoints: list[tuple[Address, str]]
    """A new coordinator may not know every member yet."""
    set_aside: tuple[CodeRun, ...] = ()
    members: list[Address] = msgspec.field(default_factory=list)
    """Every address that the world has, running or not. Any other has retired. Empty until the
    coordinator has read the region map."""
    writers: list[int] = msgspec.field(default_factory=list)
    """For each `writer_place`, the writer that serves it now."""
    code: CodeOrder = CodeOrder()


class DirectoryChange(Message):
    """Leads to this version from any since an earlier one, so it does not grow with the world.

    A member that is further behind ignores it, and is brought up to date at its next heartbeat.
    """

    since: int
    version: tuple[float, int]
    world_started: bool
    endpoints: list[tuple[Address, str | None]]
    """None for an address that has retired."""
    set_aside: tuple[CodeRun, ...]
    writers: list[int]
    code: CodeOrder = CodeOrder()


class KeyFile(Message):
    """For a gateway: what `auth.public_key_file` holds on the coordinator's node."""

    content: bytes
    problem: str | None = None
    """Why it could not be read."""


COORDINATOR_MESSAGES: tuple[type[Message], ...] = (
    Heartbeat,
    Busy,
    Directory,
    DirectoryChange,
    KeyFile,
)
