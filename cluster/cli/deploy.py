"""`worldshard deploy`: loads the game from disk, sends it to the world, and says how that went."""

import base64
from contextlib import closing
from functools import partial

from cluster.cli.terminal import Activity, say
from cluster.config import WorldConfig
from cluster.config.live_keys import keys_needing_restart, with_live_keys
from cluster.game_code import archive
from cluster.game_code.bundle import BundleFolder
from cluster.game_code.loader import CodeLoader
from cluster.launch.control import cluster_client, send_command
from cluster.launch.deploy import roll_out, running_world
from cluster.launch.preflight import check_store, try_terrains

_SEND_SECONDS = 120.0


def deploy_from_disk(on_disk: WorldConfig) -> None:
    send = partial(send_command, on_disk)
    with closing(Activity()) as activity:
        running, version = running_world(on_disk, send)
        if keys := keys_needing_restart(running, on_disk):
            say(
                f"These keys need a restart, and stay as they are until then: {', '.join(keys)}.",
                stderr=True,
            )
        activity.show("checking the game")
        world, bundles = with_live_keys(running, on_disk), BundleFolder(running)
        bundle, code = CodeLoader(running, bundles).gather(on_disk, try_terrains)
        if client := cluster_client(on_disk):
            bundle = archive.pack(world)
        if bundle.version == version:
            activity.close()
            say(f"World {world.name!r} runs version {version} already.")
            return
        if client:
            activity.show("sending the game")
            packed = base64.b64encode(bundle.archive or b"").decode()
            client.ask("put", _SEND_SECONDS, version=bundle.version, text=bundle.text, zip=packed)
        else:
            bundles.put(bundle)
        check = partial(check_store, world, code, at_primary=True)
        remarks, pause = roll_out(bundle.version, send, check, activity.show)
    for remark in remarks:
        say(remark)
    after = "" if pause is None else f", after a pause of {pause:.2f} s"
    say(f"World {world.name!r} runs version {bundle.version} in place of {version}{after}.")
