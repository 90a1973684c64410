"""What a game imports. See also the modules `aoi`, `api`, `client` and `testing` beside this."""

from shard.cameras import Camera
from shard.game.api_base import Named, Target
from shard.game.entity import Entity, Player
from shard.game.game import Game, Login, terrain_of
from shard.game.instance import Instance
from shard.game.pending import Pending
from shard.game.stored_object import Service, Undelivered
from shard.game.table import Rows, Table, table
from shard.game.tasks import TaskFailure, task
from shard.game.walker import relocation
from shard.messages.storage import DeliveryFailure
from shard.schema.errors import GameError, Refused
from shard.schema.events import event
from shard.schema.handlers import command, external, message
from shard.schema.migrations import formerly, migrate_arguments, migrate_reply
from shard.schema.properties import owner, public, server, team
from shard.terrain import Area, SpawnPoint, Terrain
from shard.views import View

__version__ = "0.2.0"

__all__ = [
    "Area",
    "Camera",
    "DeliveryFailure",
    "Entity",
    "Game",
    "GameError",
    "Instance",
    "Login",
    "Named",
    "Pending",
    "Player",
    "Refused",
    "Rows",
    "Service",
    "SpawnPoint",
    "Table",
    "Target",
    "TaskFailure",
    "Terrain",
    "Undelivered",
    "View",
    "command",
    "event",
    "external",
    "formerly",
    "message",
    "migrate_arguments",
    "migrate_reply",
    "owner",
    "public",
    "relocation",
    "server",
    "table",
    "task",
    "team",
    "terrain_of",
]
