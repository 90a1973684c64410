"""Cuts off one of three hosts while clients trade: `python -m benchmarks.partition`.

It needs root, nftables and PostgreSQL's server. When the host is reconnected, the world's ports
open before Ray's, so that a stale process reaches the store before Ray can end it. It exits with 1
if no stale process is fenced, a payment was lost or doubled, or an entity has no owner or several.
"""

import argparse
import asyncio
import json
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from typing import Any

import uvloop

from benchmarks.hosts import POSTGRES_PORT, Host, enter_switch, postgres
from benchmarks.traders import market, owners

SIZE = 400.0, 400.0
LINK_PORTS = "31000-31999"

WORLD = """
[world]
name = "partition"
width = 400
height = 400
[cluster]
address = "10.0.0.1:6379"
store = "{store}"
shards = 3
gateways = 2
spares = {spares}
cpus = 0.25
balance = false
hang_timeout = {hang_timeout}
[gateway]
host = "0.0.0.0"
grace = 120
[auth]
guests = true
[game]
npcs = 0
"""

Members = dict[str, dict[str, Any]]


def status() -> dict[str, Any]:
    with closing(HTTPConnection("10.0.0.1", 9477, timeout=10)) as connection:
        connection.request("GET", "/status")
        return json.load(connection.getresponse())


def members() -> Members:
    now = status()
    return {"store": now["store"]} | {
        f"{role}-{member['id']}": member
        for role in ("region", "gateway")
        for member in now[f"{role}s"]
    }


def log_of(host: Host) -> str:
    return "".join(log.read_text() for log in host.home.glob("ray/session_2*/logs/worldshard-*"))


async def wait_for(what: str, condition: Callable[[], object], seconds: float = 120) -> None:
    began = time.monotonic()
    while time.monotonic() - began < seconds:
        with suppress(OSError, HTTPException):
            if await asyncio.to_thread(condition):
                print(f"{time.monotonic() - began:5.1f} s until {what}", flush=True)
                return
        await asyncio.sleep(0.1)
    raise TimeoutError(f"{seconds:g} s were not enough until {what}")


async def cut_and_heal(hosts: list[Host], options: argparse.Namespace) -> bool:
    token = hosts[0].run("cd game; worldshard token operator --admin").stdout.strip()
    await wait_for("the spares are ready", lambda: status()["spares"] == options.spares)
    before = members()
    chosen = before[options.member]["node"]
    victim = next((host for host in hosts[1:] if host.address == chosen), hosts[-1])
    stale = {name: m["pid"] for name, m in before.items() if m["node"] == victim.address}
    urls = [gateway["url"] for gateway in status()["gateways"]]

    def moved() -> bool:
        everyone = members().values()
        return all(m["state"] == "running" and m["node"] != victim.address for m in everyone)

    def fenced() -> list[str]:
        return [line for line in log_of(victim).splitlines() if "ending this process" in line]

    async with market(urls, options.clients, SIZE) as trading:
        await wait_for("the clients trade", lambda: trading.payments > 3 * options.clients)
        trading.take_longest_silence()
        print(f"cutting off {victim.address}, with {', '.join(stale)}")
        await asyncio.to_thread(victim.cut_off)
        await wait_for("they all run elsewhere", moved)
        paid = trading.payments
        await wait_for("trade goes on", lambda: trading.payments > paid + options.clients)
        await asyncio.sleep(options.linger)

        if any(map(victim.has_process, stale.values())):
            print("healing the links and the database")
            await asyncio.to_thread(victim.cut_off, f"{LINK_PORTS}, {POSTGRES_PORT}")
            await wait_for("a stale process is fenced", fenced, seconds=45)
            print(*fenced(), sep="\n")
        print("healing Ray")
        await asyncio.to_thread(victim.heal)
        await wait_for(
            "no stale one lives", lambda: not any(map(victim.has_process, stale.values()))
        )
        await trading.close()
        wrong = await trading.wrong_balances()
        url = status()["gateways"][0]["url"]
        owned = await owners(url, options.clients, token=token)
        one_owner_each = owned == dict.fromkeys(trading.balances, 1)
        print(f"{trading.payments} payments, {len(wrong)} wrong balances")
        print(f"one owner each: {one_owner_each}")
        print(f"a client's longest silence: {trading.take_longest_silence():.1f} s")
    return one_owner_each and not wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=30)
    parser.add_argument("--spares", type=int, default=3)
    parser.add_argument("--hang-timeout", type=float, default=2.5)
    parser.add_argument(
        "--member",
        default="region-1",
        help="cut off this member's host, or the last host if the member is on the head",
    )
    parser.add_argument("--linger", type=float, default=0, help="seconds more of being cut off")
    options = parser.parse_args()
    folder = enter_switch(seconds=900 + options.linger)
    hosts = [Host(number, folder) for number in (1, 2, 3)]
    for host in hosts:
        role = "--head --include-dashboard=false" if host is hosts[0] else "--address=10.0.0.1:6379"
        host.run(
            f"ray start {role} --node-ip-address={host.address} --num-cpus=2 --num-gpus=0 "
            """--resources='{"TPU": 0}' --object-store-memory=80000000 --temp-dir=$HOME/ray"""
        )
    with postgres(folder) as store:
        (hosts[0].home / "game").mkdir()
        (hosts[0].home / "game/world.toml").write_text(WORLD.format(store=store, **vars(options)))
        try:
            print(hosts[0].run("cd game; worldshard up").stdout, flush=True)
            passed = uvloop.run(cut_and_heal(hosts, options))
            print(hosts[0].run("cd game; worldshard down").stdout)
        finally:
            for host in hosts:
                print(f"The log of {host.address}:\n{log_of(host)[-3000:]}")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
