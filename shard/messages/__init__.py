"""The typed records that regions, gateways and the store send each other."""

from shard.machine import Message
from shard.messages.border import BorderBatch, Handoffs, Resync
from shard.messages.map_changes import AskMap, CurrentMap, SetGoal, SetMap
from shard.messages.operation import AskLoad, Evacuate, Examine, Examined, Load
from shard.messages.players import (
    CheckLogin,
    Frames,
    Inputs,
    Locate,
    Located,
    LoggedIn,
    LoginDenied,
    LoginRequest,
    Occupied,
    Verdict,
)
from shard.messages.storage import Commit, Committed, Fenced, Open, Opened
from shard.messages.survey import Inspect, Surveyed

WORLD_MESSAGES: tuple[type[Message], ...] = (
    *(BorderBatch, Handoffs, Resync),
    *(
        Frames,
        Inputs,
        Locate,
        Located,
        LoggedIn,
        LoginRequest,
        LoginDenied,
        Occupied,
        Verdict,
        CheckLogin,
    ),
    *(Commit, Committed, Fenced, Open, Opened),
    *(AskMap, CurrentMap, SetGoal, SetMap, Inspect, Surveyed),
    *(AskLoad, Evacuate, Examine, Examined, Load),
)
