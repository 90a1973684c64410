"""What a game imports. See also `worldshard.aoi`, `worldshard.client` and `worldshard.testing`."""

from shard.cameras import Camera
from shard.game import (
    Entity,
    Game,
    GameError,
    Login,
    Named,
    Pending,
    Player,
    Refused,
    Service,
    Target,
    Terrain,
    Undelivered,
    View,
    command,
    formerly,
    message,
    migrate_arguments,
    migrate_reply,
    owner,
    public,
    server,
    team,
)
from shard.messages.storage import DeliveryFailure

__version__ = "0.1.0"

__all__ = [
    "Camera",
    "DeliveryFailure",
    "Entity",
    "Game",
    "GameError",
    "Login",
    "Named",
    "Pending",
    "Player",
    "Refused",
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
