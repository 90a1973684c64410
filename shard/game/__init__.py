"""The API that games are written against."""

from shard.game.api_base import Named, Target
from shard.game.entity import Entity, Player
from shard.game.game import Game, Login
from shard.game.pending import Pending
from shard.game.rules import Rules
from shard.game.stored_object import Service, Undelivered
from shard.schema.errors import GameError, Refused
from shard.schema.handlers import command, message
from shard.schema.migrations import formerly, migrate_arguments, migrate_reply
from shard.schema.properties import owner, public, server, team
from shard.terrain import Terrain
from shard.views import View

__all__ = [
    "Entity",
    "Game",
    "GameError",
    "Login",
    "Named",
    "Pending",
    "Player",
    "Refused",
    "Rules",
    "Service",
    "Target",
    "Terrain",
    "Undelivered",
    "View",
    "command",
    "formerly",
    "message",
    "migrate_arguments",
    "migrate_reply",
    "owner",
    "public",
    "server",
    "team",
]
