"""A real world of the game `programs/town.py`."""

import shutil

from tests.compatibility.release import PROGRAMS
from tests.system.world import World

WORLD_FILE = """
[world]
name = "town"
game = "town.py"
width = 400
height = 400

[view]
radius = 50

[camera]
steering = true

[cluster]
shards = 2
balance = false
hang_timeout = 30
spares = 0
store = "{store}"

[gateway]
port = {gateway_port}
grace = 60

[metrics]
port = {metrics_port}
"""


def town(folder, port, store="state/world.db"):
    """Its two regions meet at x = 200."""
    world = World(folder, port, shards=2)
    world.file.write_text(WORLD_FILE.format(store=store, gateway_port=port + 1, metrics_port=port))
    shutil.copy(PROGRAMS / "town.py", folder)
    return world
