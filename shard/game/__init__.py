"""The API that games are written against."""

from shard.game.actor import Named, Target
from shard.game.agent import Service, Undelivered
from shard.game.entity import Entity, Player
from shard.game.errors import GameError, Refused
from shard.game.game import Game, Login
from shard.game.handlers import command, message
from shard.game.history import formerly, migrate_arguments, migrate_reply
from shard.game.pending import Pending
from shard.game.properties import owner, public, server, team
from shard.game.rules import Rules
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
