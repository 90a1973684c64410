"""What `up` and `dev` print once a world has started."""

import time
from typing import Any

from cluster.cli.terminal import say
from cluster.config import WorldConfig


def announce(world: WorldConfig, status: dict[str, Any], began: float, log: str) -> None:
    layout, regions = world.file.cluster, len(status["regions"])
    plural, seconds = "" if regions == 1 else "s", time.monotonic() - began
    say(f"World {world.name!r} is up on {regions} shard{plural} after {seconds:.1f} s.")
    if regions != layout.shards:
        say(f"It keeps its stored map: cluster.shards = {layout.shards} is for a new world.")
    if (gateways := len(status["gateways"])) != layout.gateways:
        say(f"It keeps the {gateways} gateways of the last `scale --gateways`.")
    urls = list(dict.fromkeys(gateway["url"] for gateway in status["gateways"]))
    for url in urls:
        say(f"  clients  {url}")
    if world.file.gateway.pages is not None:
        say(f"  play     http{urls[0].removeprefix('ws')}/play/")
    if world.file.gateway.viewer:
        say(f"  viewer   http{urls[0].removeprefix('ws')}/")
    if status["api"]:
        say(f"  api      {status['api']}/openapi.json")
    say(f"  metrics  {status['metrics']}/targets")
    say(f"  store    {world.store}")
    say(f"  log      {log}")
